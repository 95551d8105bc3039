from functools import partial

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError, load_result
from crossbiome.commands.associate.options import MODELS, AssociateOptions
from crossbiome.commands.associate.words import SHANNON
from crossbiome.options.declaring import options_of
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.nested import TESTS

associate = partial(crossbiome.associate, cohort="none")  # or the column "study" is taken for it
SIZE = 360
IDS = pd.Index([f"s{i:03}" for i in range(SIZE)], name="sample_id")


@pytest.fixture(scope="module")
def ancestry():
    shares = np.random.default_rng(1).dirichlet([1, 3, 1], SIZE).round(4)
    return pd.DataFrame(shares, IDS, ["AFR", "EUR", "EAS"])


@pytest.fixture(scope="module")
def data(ancestry):
    """taxon0 goes with smoking, taxon1 with a vegan diet, and taxon2 with an ancestry."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({
        "smoker": rng.choice(["no", "yes"], SIZE), "years": rng.normal(50, 10, SIZE).round(),
        "diet": rng.choice(["mixed", "vegan", "fish"], SIZE, p=[0.5, 0.25, 0.25]),
        "study": np.arange(SIZE) % 3,
    }, IDS)  # fmt: skip
    level = rng.normal(size=(SIZE, 24)) + np.linspace(2.5, -0.5, 24)
    level[:, 0] += people["smoker"] == "yes"
    level[:, 1] -= 1.5 * (people["diet"] == "vegan")
    level[:, 2] += 2.5 * ancestry["AFR"]
    counts = pd.DataFrame(rng.poisson(np.exp(level)), IDS).add_prefix("taxon")
    return counts.assign(rest=5000 - counts.sum(axis=1)), people


def row(result, feature, term, cohort="pooled"):
    found = result.results.query("feature == @feature and term == @term and cohort == @cohort")
    assert len(found) == 1
    return found.iloc[0]


def notes(result):
    return " ".join(note["text"] for note in result.record["notes"])


def test_planted_effects_are_found_with_their_odds_ratios(data):
    result = associate(*data, terms="smoker,diet,years", covariates="years")
    smoker, diet = row(result, "taxon0", "smoker"), row(result, "taxon1", "diet")
    assert (smoker.level, smoker.reference, smoker.df, smoker.n) == ("yes", "no", 1, SIZE)
    assert 2 < smoker.ratio_low < smoker.ratio == pytest.approx(np.exp(smoker.effect))
    assert (diet.df, diet.significant, np.isnan(diet.effect)) == (2, True, True)
    levels = result.effects.query("feature == 'taxon1' and term == 'diet'").set_index("level")
    assert levels["reference"].tolist() == ["mixed", "mixed"]
    assert levels.loc["vegan", "ratio_high"] < 0.3
    assert row(result, SHANNON, "smoker").method == "linear"
    rows = result.results
    np.testing.assert_allclose(rows["q"], adjust_p(rows["p"]))
    np.testing.assert_allclose(rows["p_bonferroni"], np.minimum(rows["p"] * 26 * 3, 1))
    assert not rows.query("term == 'years'")["significant"].any()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("test", ["auto", "lr", "wald", "score"])
def test_every_model_and_test_finds_the_effect(data, model, test):
    found = row(associate(*data, terms="smoker", model=model, test=test), "taxon0", "smoker")
    assert found.p < 1e-6
    assert found.effect > 0


def test_the_reference_turns_effects_round_and_leaves_the_test(data):
    usual, other = (
        associate(*data, terms="smoker,diet", reference=r) for r in (None, "smoker=YES,diet=fish")
    )
    assert row(other, "taxon0", "smoker").effect == pytest.approx(
        -row(usual, "taxon0", "smoker").effect
    )
    assert row(other, "taxon1", "diet").statistic == pytest.approx(
        row(usual, "taxon1", "diet").statistic
    )
    coded = associate(*data, terms="study", reference="study=2")
    assert set(coded.effects["level"]) == {"0", "1"}


@pytest.mark.parametrize(("unit", "keep_depth"), [(1, False), (50, True)])
def test_order_threads_and_units_change_nothing(data, unit, keep_depth):
    counts, people = data
    options = {"terms": "smoker,diet", "covariates": "years", "keep_depth": keep_depth}
    expected = associate(counts, people, threads=1, **options).results
    other = associate(counts.iloc[::-1, ::-1] / unit, people.iloc[::-1], threads=2, **options)
    pd.testing.assert_frame_equal(other.results, expected, rtol=1e-6)


def test_ancestry_proportions_are_tested_together(data, ancestry, tmp_path):
    ancestry.iloc[::-1].to_csv(file := tmp_path / "proportions.tsv", sep="\t")
    result = associate(*data, terms="proportions,smoker", covariate_file=file, keep_depth=True)
    joint = row(result, "taxon2", "proportions")
    assert (joint.df, joint.significant) == (2, True)
    assert set(result.effects.query("term == 'proportions'")["reference"]) == {"EUR"}
    counts, people = data
    spelt = associate(counts, people.join(ancestry), terms="EUR+EAS", keep_depth=True)
    assert row(spelt, "taxon2", "EUR+EAS").statistic == pytest.approx(joint.statistic, rel=1e-3)
    assert "proportions.tsv" in result.record["data"]["inputs"]


def test_a_covariate_file_is_adjusted_for(data, ancestry):
    counts, people = data
    people = people.assign(proxy=ancestry["AFR"] + np.random.default_rng(2).normal(size=SIZE) / 8)
    assert row(associate(counts, people, terms="proxy"), "taxon2", "proxy").p < 1e-6
    adjusted = associate(counts, people, terms="proxy", covariate_file=ancestry)
    assert row(adjusted, "taxon2", "proxy").p > 0.01
    for share in ("AFR", "EUR"):
        alone = associate(counts, people, terms=share, covariate_file=ancestry)
        assert alone.terms.loc[0, "variance_inflation"] < 3


def test_missing_values_cost_only_their_own_models(data):
    counts, people = data
    people = people.assign(
        diet=people["diet"].mask(IDS < "s060"), years=people["years"].mask(IDS > "s349")
    )
    result = associate(counts, people, terms="smoker,diet", covariates="years")
    assert result.terms["n"].tolist() == [350, 290]
    assert result.left_out["reason"].tolist() == ["years is missing"] * 10
    assert "'diet' is missing" in notes(result)


def test_collinear_and_constant_columns_are_reported(data):
    counts, people = data
    people = people.assign(
        months=people["years"] * 12, born=2020 - people["years"], kit="a", empty=np.nan
    )
    result = associate(counts, people, terms="smoker,born,kit,empty", covariates="years,months")
    assert row(result, "taxon0", "born").status == "the term follows from the covariates"
    assert result.terms["tested"].tolist() == [26, 0, 0, 0]
    assert "'months'" in notes(result)
    plain = associate(counts, people, terms="smoker", covariates="years")
    assert row(result, "taxon0", "smoker").se == pytest.approx(row(plain, "taxon0", "smoker").se)
    with pytest.raises(InputError, match="for 'born', the term follows from the covariates"):
        associate(counts, people, terms="born", covariates="years")


def test_a_level_that_a_covariate_repeats_leaves_the_others(data):
    counts, people = data
    result = associate(
        counts, people.assign(coast=people["diet"] == "fish"), terms="diet", covariates="coast"
    )
    assert row(result, "taxon1", "diet").df == 1
    assert set(result.effects["level"]) == {"vegan"}


def test_rare_levels_and_rare_features_are_left_out(data):
    counts, people = data
    people = people.assign(diet=people["diet"].mask(IDS < "s002", "raw"))
    result = associate(counts.assign(never=0, twice=1 * (IDS > "s357")), people, terms="diet")
    assert (row(result, "taxon1", "diet").n, row(result, "taxon1", "diet").df) == (SIZE - 2, 2)
    assert "'raw'" in notes(result)
    assert row(result, "twice", "diet").status == "present in too few samples"
    assert np.isnan(row(result, "never", "diet").p)


@pytest.mark.parametrize("subject", [None, "pair"])
def test_separation_keeps_the_test_but_no_estimate(data, subject):
    counts, people = data
    counts = counts.assign(only=counts["taxon20"] * (people["smoker"] == "yes"))
    people = people.assign(pair=np.arange(SIZE) // 2)
    found = row(associate(counts, people, terms="smoker", subject=subject), "only", "smoker")
    assert (found.status, np.isnan(found.effect), found.p < 1e-10) == ("separation", True, True)
    wald = associate(counts, people, terms="smoker", test="wald", subject=subject)
    assert np.isnan(row(wald, "only", "smoker").p)


def test_a_feature_that_a_covariate_separates_has_no_test(data):
    counts, people = data
    counts = counts.assign(old=1 * (people["years"] > 64))
    found = row(associate(counts, people, terms="smoker", covariates="years"), "old", "smoker")
    assert (np.isnan(found.p), found.status) == (True, "the data hold no information for this test")


def test_fits_that_do_not_converge_keep_their_rows(data, monkeypatch):
    monkeypatch.setattr("crossbiome.stats.regression.newton._ITERATIONS", 2)
    result = associate(*data, terms="smoker")
    assert row(result, "taxon0", "smoker").status == "did not converge"
    assert np.isnan(row(result, "taxon0", "smoker").p)
    assert "did not converge" in notes(result)


def test_copies_of_a_person_add_no_evidence(data):
    counts, people = data
    once = row(associate(counts, people, terms="smoker"), "taxon0", "smoker")
    counts, people = (
        pd.concat([frame.rename(index=f"{{}}-{copy}".format) for copy in range(3)])
        for frame in (counts, people.assign(person=IDS))
    )
    thrice = row(associate(counts, people, terms="smoker", subject="person"), "taxon0", "smoker")
    assert thrice.effect == pytest.approx(once.effect)
    assert thrice.se == pytest.approx(once.se, rel=0.08)
    assert thrice.statistic == pytest.approx(once.statistic, rel=0.15)


def test_depth_alone_is_no_association(data):
    counts, people = data
    chance = np.where(IDS < "s180", 0.15, 1)
    counts = pd.DataFrame(
        np.random.default_rng(3).binomial(counts, chance[:, None]), IDS, counts.columns
    )
    people = people.assign(run=chance < 1)
    assert associate(counts, people, terms="run", keep_depth=True).results["significant"].sum() > 3
    result = associate(counts, people, terms="run")
    assert not result.results["significant"].any()
    assert result.terms.loc[0, "least_reads_kept"] == pytest.approx(0.15, abs=0.01)
    marks = [row(result, name, "run").adjustments for name in ("taxon20", SHANNON, "rest")]
    assert ["thinned" in mark for mark in marks] == [True, True, False]
    turned = associate(counts.iloc[::-1, ::-1], people, terms="run")
    pd.testing.assert_frame_equal(turned.results, result.results, rtol=1e-6)


def null_study(logs, group, **columns):
    ids = [f"s{i:03}" for i in range(len(group))]
    counts = np.random.default_rng(0).poisson(np.exp(logs))
    return pd.DataFrame(counts, ids).add_prefix("t"), pd.DataFrame({"x": group, **columns}, ids)


def rejected(result):
    return (result.results["p"].dropna() < 0.05).mean()


@pytest.mark.parametrize("percent", [False, True])
def test_a_bloom_changes_no_other_feature(percent):
    group = np.arange(200) % 2
    logs = np.random.default_rng(1).normal(size=(200, 150)) + np.linspace(3, -1, 150)
    logs[group == 1, 1:] -= np.log(2)
    logs[group == 1, 0] = 6.5
    counts, sheet = null_study(logs, group)
    table = 100 * counts.div(counts.sum(axis=1), axis=0) if percent else counts
    assert rejected(associate(table, sheet, terms="x", keep_depth=True)) > 0.5
    first, second = (associate(table, sheet, terms="x", seed=seed) for seed in (0, 1))
    assert set(first.results.query("significant")["feature"]) == {"t0", SHANNON}
    effects = [result.results.set_index("feature")["effect"] for result in (first, second)]
    assert ((effects[0] - effects[1]).abs().median()) < 0.2 * first.results["se"].median()


def test_a_small_group_may_scatter_more():
    group = (np.arange(48) < 8) * 1
    logs = 6 + np.random.default_rng(1).normal(size=(48, 800)) * (1 + group[:, None]) / 2
    study = null_study(logs, group)
    assert rejected(associate(*study, terms="x", test="lr", keep_depth=True)) > 0.1
    assert rejected(associate(*study, terms="x")) < 0.065


def test_six_cages_hold_their_rate_and_can_show_a_large_effect():
    rng, cage = np.random.default_rng(1), np.arange(30) // 5
    logs = 6 + rng.normal(size=(6, 3000))[cage] / 3 + rng.normal(size=(30, 3000)) / 2
    logs[:, :60] += 3 * (cage % 2)[:, None] * np.resize([1, -1], 60)
    result = associate(*null_study(logs, cage % 2, cage=cage), terms="x", subject="cage")
    p = result.results.set_index("feature")["p"][[f"t{i}" for i in range(3000)]].to_numpy()
    assert (p[60:] < 0.05).mean() < 0.07
    assert (p[:60] < 0.05).mean() > 0.8


def test_features_that_go_together_lend_few_degrees_of_freedom():
    rng, cage = np.random.default_rng(1), np.arange(60) // 5
    logs = 6 + rng.normal(size=(60, 1)) * rng.normal(size=200) + rng.normal(size=(60, 200)) / 10
    result = associate(*null_study(logs, cage % 2, cage=cage), terms="x", subject="cage")
    rows = result.results[result.results["feature"].str.startswith("t")]
    quantiles = (rows["ci_high"] - rows["effect"]) / rows["se"]
    assert quantiles.min() == pytest.approx(2.1448, abs=1e-3)  # Student's t on 10 + 4


@pytest.mark.parametrize("model", ["ordinal", "hurdle-nb"])
def test_cohorts_are_fitted_apart_and_pooled(data, model):
    counts, people = data
    counts = counts.assign(local=counts["taxon3"] * (people["study"] == 1))
    result = associate(counts, people, terms="smoker,diet", cohort="study", model=model)
    own = [row(result, "taxon0", "smoker", name) for name in "012"]
    pooled = row(result, "taxon0", "smoker")
    assert (pooled.cohorts, pooled.n) == (3, SIZE)
    assert min(r.effect for r in own) < pooled.effect < max(r.effect for r in own)
    assert row(result, "taxon1", "diet").significant
    assert row(result, "local", "diet").status == "rests on one cohort"
    assert np.isfinite(row(result, "local", "diet", "1").p)
    assert row(result, "local", "diet", "0").status == "absent from these samples"


def test_a_feature_that_separates_every_cohort_is_still_pooled(data):
    counts, people = data
    counts = counts.assign(only=counts["taxon20"] * (people["smoker"] == "yes"))
    result = associate(counts, people, terms="smoker", cohort="study")
    assert all(np.isnan(row(result, "only", "smoker", name).effect) for name in "012")
    pooled = row(result, "only", "smoker")
    assert (pooled.cohorts, pooled.ratio_low > 3, pooled.significant) == (3, True, True)


def test_a_sparse_table_gives_the_same_result(data):
    counts, people = data
    options = {"terms": "smoker", "model": "hurdle-nb"}
    found = associate(counts.astype(pd.SparseDtype(int, 0)), people, **options).results
    pd.testing.assert_frame_equal(found, associate(counts, people, **options).results)


def test_a_cohort_without_the_reference_level_is_not_pooled(data):
    counts, people = data
    people = people[(people["study"] != 0) | (people["diet"] != "mixed")]
    result = associate(counts, people, terms="diet", cohort="study", reference="diet=mixed")
    assert row(result, "taxon1", "diet", "0").df == 1
    assert row(result, "taxon1", "diet").cohorts == 2


def test_the_comparison_exposes_a_poisson_model(data):
    result = associate(*data, terms="smoker,diet", model="all", test="lr")
    comparison = result.comparison.set_index("method")
    assert comparison.index.tolist() == list(MODELS)
    assert comparison["mean_rank"].mean() == pytest.approx(4)
    assert comparison.loc["ordinal", "shuffled_below_5_percent"] < 0.1
    assert comparison.loc["zip", "shuffled_below_5_percent"] > 0.2


def test_count_models_hold_their_error_rate_by_default(data):
    result = associate(*data, terms="smoker,diet", model="zinb,zip,hurdle-nb,hurdle-poisson")
    assert (result.comparison["shuffled_below_5_percent"] < 0.1).all()
    default, plain = (
        row(associate(*data, terms="smoker", model="zip", test=test), "taxon0", "smoker")
        for test in ("auto", "lr")
    )
    assert (default.adjustments, plain.adjustments) == ("robust, size factor", "")
    assert (default.effect, default.se > 3 * plain.se) == (
        pytest.approx(plain.effect, rel=0.1),
        True,
    )


def test_adjustments_mark_the_rows_that_differ_from_a_plain_fit(data):
    counts, people = data
    even = people.groupby("smoker").head(25)
    default, plain = (
        associate(counts.loc[even.index], even, terms="smoker", test=test, keep_depth=True)
        for test in ("auto", "lr")
    )
    assert set(plain.results["adjustments"]) == {""}
    small, textbook = (row(result, "taxon0", "smoker") for result in (default, plain))
    assert small.adjustments == "small sample"
    assert small.statistic == pytest.approx(textbook.statistic * 47.5 / 50)
    assert "25 small sample" in notes(default)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["case", "Control"], "Control"),
        (["CRC", "CRC", "adenoma", "healthy"], "healthy"),
        (["CRC"] * 200 + ["adenoma"] * 158 + ["control"] * 2, "adenoma"),
    ],
)
def test_an_evident_control_is_the_reference_unless_it_is_rare(data, levels, expected):
    counts, people = data
    result = associate(counts, people.assign(group=np.resize(levels, SIZE)), terms="group")
    assert set(result.effects["reference"]) == {expected}


def test_tables_without_counts(data):
    counts, people = data
    result = associate(counts / 5000, people, terms="smoker", model="all")
    assert result.comparison["method"].tolist() == ["ordinal", "linear", "rank"]
    with pytest.raises(InputError, match="--depth"):
        associate(counts / 5000, people, terms="smoker", model="zinb")
    logs = associate(np.log(counts + 0.5), people, terms="smoker", model="linear")
    assert SHANNON not in set(logs.results["feature"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs --terms"),
        ({"terms": "smokr"}, "Did you mean 'smoker'"),
        ({"terms": "diet", "model": "zinp"}, "Unknown --model"),
        ({"terms": "diet", "quantiles": 1}, "--quantiles"),
        ({"terms": "diet", "zeros": "count"}, "--zeros is for"),
        ({"terms": "diet", "reference": "diet=keto"}, "the levels are"),
        ({"terms": "study", "cohort": "study"}, "the term is the same in all"),
        ({"terms": "diet", "covariates": "sample_id"}, "'sample_id' has 360 different"),
        ({"terms": "sample_id"}, "too few subjects"),
    ],
)
def test_bad_requests_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        associate(*data, **options)


def test_the_command_writes_a_report(data, cli, tmp_path):
    counts, people = data
    counts.to_csv(tmp_path / "table.csv")
    people.replace("vegan", "<b>$vegan^$").to_csv(tmp_path / "people.csv")
    status, printed, _ = cli(
        "associate", tmp_path / "table.csv", tmp_path / "people.csv", "--terms", "smoker,diet",
        "--cohort", "study", "--model", "ordinal,hurdle-nb", "--out", tmp_path / "out",
    )  # fmt: skip
    assert status == 0
    assert "taxon0" in printed
    assert list(load_result(tmp_path / "out").results)[:12] == [
        "feature", "term", "cohort", "method", "effect", "se", "ci_low", "ci_high", "p", "q", "n",
        "status",
    ]  # fmt: skip
    page = (tmp_path / "out" / "report.html").read_text()
    assert all(text in page for text in ("odds ratio", "The models compared", "&lt;b&gt;$vegan"))
    assert (tmp_path / "out" / "figures" / "associations.png").exists()


def test_the_choices_are_those_that_can_be_fitted():
    choices = {option.name: option.choices for option in options_of(AssociateOptions)}
    assert (choices["model"], choices["test"]) == ((*MODELS, "all"), TESTS)
