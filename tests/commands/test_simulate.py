import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import crossbiome
from crossbiome import InputError
from crossbiome.data.units import Units
from crossbiome.simulate.communities import log_shares


def simulate(*inputs, **options):
    return crossbiome.simulate("cohorts", *inputs, **{"features": 60} | options)


def values(result):
    return result.abundance.set_index("sample_id")


def class_means(result):
    labels = result.metadata.set_index("sample_id")
    return values(result).groupby([labels.study, labels.diagnosis]).mean()


@pytest.fixture
def real():
    """Three template cohorts. Taxon 0 abounds in their cases alone, and C lacks taxa 1 to 4."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{i}" for i in range(60)], name="sample_id")
    sheet = pd.DataFrame({"study": np.repeat([*"ABC"], 20), "state": ["ill", "well"] * 30}, ids)
    means = np.repeat(rng.uniform(50, 500, (3, 30)), 20, axis=0)
    means[::2, 0], means[40:, 1:5] = 1e5, 0
    return pd.DataFrame(rng.poisson(means), ids, [f"taxon{i}" for i in range(30)]), sheet


def test_defaults_are_the_dissertations():
    result = crossbiome.simulate("cohorts")
    assert values(result).shape == (300, 1267)
    assert (values(result).sum(axis=1) == 1_000_000).all()
    assert result.metadata.groupby(["study", "diagnosis"]).size().tolist() == [50] * 6
    assert sorted(result.truth.fold_change) == [1 / 1.1] * 5 + [1.1] * 5


def test_spread_is_that_of_a_dirichlet_multinomial():
    table = values(simulate(sizes="2000,2", effect=1, concentration=500, reads=1000)).iloc[:2000]
    share = table.mean() / 1000
    expected = 1000 * share * (1 - share) * (1000 + 500) / (1 + 500)
    assert (table.var() / expected).median() == pytest.approx(1, abs=0.05)


def test_scenario_3_changes_the_true_features_alone():
    result = simulate(scenario=3, overlap=4, effect=2)
    means, truth = class_means(result), result.truth.set_index("feature")
    assert truth.in_test.sum() == 4
    for study, acts in (("training1", truth.in_training), ("test", truth.in_test)):
        ratio = means.loc[study, "case"] / means.loc[study, "control"]
        expected = truth.fold_change[acts].reindex(ratio.index, fill_value=1)
        assert_allclose(ratio / ratio.median(), expected, rtol=0.1)


def test_difference_mixes_the_training_populations():
    apart, halfway = (class_means(simulate(difference=d)) for d in (1, 0.5))
    expected = (apart.loc["training1"] + apart.loc["training2"]) / 2
    assert_allclose(halfway.loc["training1"], expected, rtol=0.1)
    assert_frame_equal(halfway.loc["test"], apart.loc["test"])


def test_scenario_2_shifts_and_scales_log_values_of_training_cohorts():
    result = simulate(scenario=2, batch_mean=5, batch_variance=4, effect=1)
    cohorts = values(result).groupby(result.metadata.study.to_numpy())
    shift, factor = (cohorts.mean() - cohorts.mean().loc["test"]), cohorts.var()
    assert_allclose(shift.mean(axis=1), [0, -5, 5], atol=0.06)
    assert_allclose(shift.std(axis=1), [0, 0.1, 0.1], atol=0.03)
    assert_allclose((factor / factor.loc["test"]).mean(axis=1), [1, 0.25, 4], rtol=0.2)
    assert_allclose(np.exp(cohorts.get_group("test")).sum(axis=1), 1)


@pytest.mark.parametrize("scale", [None, 7])
@pytest.mark.parametrize("shape", ["linear", "quadratic", "inverse", "logistic"])
def test_numeric_phenotypes_follow_from_the_truth_with_unit_noise(shape, scale):
    result = simulate(scenario=3, phenotype=shape, scale=scale)
    truth, constants = result.truth.set_index("feature"), result.record["constants"]
    assert (len(truth), truth.in_training.sum(), truth.in_test.sum()) == (14, 10, 10)
    assert truth.coefficient.abs().between(3, 5).all()
    for study, rows in result.metadata.set_index("sample_id").groupby("study"):
        counts = values(result).loc[rows.index]
        x = log_shares(counts.to_numpy())[:, counts.columns.get_indexer(truth.index)]
        beta = truth.coefficient * (truth.in_test if study == "test" else truth.in_training)
        z = ((x**2 if shape == "quadratic" else x) @ beta - constants["shift"]) / constants["width"]
        f = {"inverse": 1 / z, "logistic": (1 - np.tanh(z / 2)) / 2}.get(shape, z)
        assert (rows.phenotype - constants["scale"] * f).pow(2).mean() == pytest.approx(1, abs=0.4)
    if scale:
        assert constants == {"scale": 7, "shift": 0, "width": 1}
    else:
        spread = result.metadata.groupby("study").phenotype.var().mean()
        assert spread == pytest.approx(10, rel=0.15)


def test_seeds():
    first, repeat = simulate(seed=-1), simulate(seed=2, design_seed=-1)
    assert_frame_equal(simulate(seed=-1).abundance, first.abundance)
    assert_frame_equal(repeat.truth, first.truth)
    assert not repeat.abundance.equals(first.abundance)
    assert not simulate(seed=2).truth.equals(first.truth)


def test_templates_give_their_controls_composition_in_any_order_of_rows_and_columns(real):
    table, sheet = real
    options = {"cohort": "study", "outcome": "state", "control": "well", "templates": "B,A,C"}
    result = simulate(table, sheet, **options)
    for study, name in (("training1", "B"), ("training2", "A"), ("test", "C")):
        pooled = table[(sheet.study == name) & (sheet.state == "well")].sum()
        simulated = class_means(result).loc[study, "control"][pooled.index] / 1e6
        assert_allclose(simulated, pooled / pooled.sum(), rtol=0.02)
    assert not result.truth.feature.isin(table.columns[1:5]).any()
    backwards = simulate(table.iloc[::-1, ::-1], sheet, **options)
    assert_frame_equal(backwards.abundance, result.abundance)


def test_one_template_serves_scenario_2(real):
    assert values(simulate(real[0], scenario=2, features=12)).shape == (300, 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": 4}, "--scenario"),
        ({"sizes": "100"}, "one number for each"),
        ({"sizes": "100,many"}, "--sizes"),
        ({"sizes": [10.5, 10]}, "whole"),
        ({"sizes": "900000,900000", "features": 1000}, "limit"),
        ({"effect": float("nan")}, "--effect"),
        ({"overlap": 11}, "--overlap"),
        ({"features": 5}, "only 5 features"),
        ({"phenotype": "liner"}, "linear"),
        ({"phenotype": "linear", "effect": 2}, "does not apply"),
        ({"scenario": 2, "difference": 1}, "one population"),
        ({"outcome": "linear"}, "--phenotype"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one template"),
        ({"cohort": "study", "sizes": "10,10"}, "3 templates"),
        ({"cohort": "study", "templates": "A,D"}, "'D'"),
        ({"cohort": "study", "control": "well"}, "go together"),
        ({"cohort": "study", "units": "unbounded"}, "untransformed"),
    ],
)
def test_refusals_of_templates(real, options, message):
    with pytest.raises(InputError, match=message):
        simulate(*real, **options)


@pytest.mark.parametrize(("scenario", "units"), [(1, Units.COUNTS), (2, Units.UNBOUNDED)])
def test_the_command_writes_what_evaluate_reads(cli, tmp_path, scenario, units):
    out = tmp_path / "simulated"
    arguments = ["simulate", "cohorts", "--scenario", scenario, "--sizes", "30,30,30"]
    arguments += ["--features", 60, "--effect", 2, "--batch-mean" if scenario == 2 else "--seed", 0]
    assert cli(*arguments, "--out", out)[0] == 0
    files = out / "abundance.tsv", out / "metadata.tsv"
    assert crossbiome.load_dataset(*files).units is units
    result = crossbiome.evaluate(
        *files, outcome="diagnosis", case="case", control="control", cohort="study", model="lasso"
    )
    assert result.metrics.query("metric == 'auc' and test == 'mean'").value.min() > 0.9
    assert len(crossbiome.load_result(out).truth) == 10
    status, _, error = cli(*arguments, "--out", out)
    assert status == 1
    assert "--force" in error


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("cohorts", {"features": 30}),
        ("cohorts", {"features": 30, "scenario": 2, "sizes": "4,6", "seed": 3}),
        ("cohorts", {"features": 30, "scenario": 3, "phenotype": "inverse"}),
        ("genotypes", {"people": 20, "variants": 50, "ld": 0.5}),
        ("series", {"times": 20, "features": 12, "binary": True}),
        ("reads", {"samples": 1, "depth": 10, "single": True}),
    ],
)
def test_the_record_repeats_the_simulation(tmp_path, kind, options):
    crossbiome.simulate(kind, **options, out=tmp_path / "first")
    first = crossbiome.load_result(tmp_path / "first")
    crossbiome.simulate(**first.record["options"], out=tmp_path / "again")
    for name in ("run.json", *(f"{table}.tsv" for table in first.tables)):
        assert (tmp_path / "again" / name).read_bytes() == (first.folder / name).read_bytes()


def test_help_explains_own_and_shared_options(cli):
    text = cli("simulate", "cohorts", "--help")[1]
    assert "Fold change" in text
    assert "Seed of all" in text
