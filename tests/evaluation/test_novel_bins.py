"""No model is tested on the samples whose reads its novel bins were assembled from."""

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError

DESIGN = {"outcome": "sick", "case": "case", "control": "control", "cohort": "cohort"}
DESIGN |= {"model": "lasso", "threads": 1}
SHEET = pd.DataFrame(
    {"cohort": np.repeat(list("ABC"), 30), "sick": ["case", "control"] * 45},
    pd.Index([f"s{n:02}" for n in range(90)], name="sample_id"),
)


def manifest(folder, sets, cohorts="ABC"):
    """``sets`` gives each the cohorts that shaped it, in which alone its first bin is a marker."""
    folder.mkdir(exist_ok=True)
    rows = SHEET["cohort"].isin(list(cohorts))
    SHEET[rows].to_csv(folder / "samples.csv")
    for name, sources in {"known": None, **sets}.items():
        random = np.random.default_rng(ord(name[0]))
        own = "" if sources is None else f"x{name * 10}"
        names = [f"{'bin' if own else 'taxon'}_{own}_{n}" for n in range(20)]
        table = pd.DataFrame(random.integers(1, 500, (90, 20)), SHEET.index, names)
        if sources is not None:
            shaped = SHEET["cohort"].isin(list(sources))
            table[names[0]] += 5000 * (shaped & (SHEET["sick"] == "case"))
            table.insert(0, f"shaped_{own}", np.where(shaped, "yes", "no"))
        table[rows].to_csv(folder / f"{name}.csv")
    blocks = ["known", *sets]
    listed = {"block": blocks, "table": [f"{b}.csv" for b in blocks], "metadata": "samples.csv"}
    pd.DataFrame(listed).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def scores(result, cohort):
    rows = result.predictions.dropna(subset="score").set_index("sample_id")
    return rows.loc[rows.index.isin(SHEET.index[SHEET["cohort"] == cohort]), "score"].tolist()


@pytest.mark.parametrize("integrate", ["merge", "stack-avg"])
def test_each_cohort_is_tested_as_if_only_its_own_set_existed(tmp_path, integrate):
    options = DESIGN | {"integrate": integrate, "explain": integrate == "merge"}
    whole = crossbiome.evaluate(
        manifest=manifest(tmp_path, {"a": "BC", "b": "AC", "c": "AB"}), **options
    )
    alone = crossbiome.evaluate(manifest=manifest(tmp_path, {"a": "BC"}), **options)
    assert all(len(scores(whole, cohort)) == 30 for cohort in "ABC")
    assert scores(whole, "A") == pytest.approx(scores(alone, "A"))
    cutoffs = [own.decisions.query("test == 'A'").reset_index(drop=True) for own in (whole, alone)]
    pd.testing.assert_frame_equal(*cutoffs)
    assert whole.metrics.query("metric == 'auc' and test == 'mean'")["value"].item() < 0.7
    if options["explain"]:
        terms = whole.sample_contributions.query("test == 'A' and contribution != 0")
        assert set(terms["feature"].str.extract("(x.{10})")[0].dropna()) == {"x" + "a" * 10}


def test_a_bare_table_scores_only_the_cohort_that_did_not_shape_it(tmp_path):
    manifest(tmp_path, {"a": "BC"})
    files = tmp_path / "a.csv", tmp_path / "samples.csv"
    result = crossbiome.evaluate(*files, **DESIGN)
    assert [len(scores(result, cohort)) for cohort in "ABC"] == [30, 0, 0]
    assert "No score for 'B', 'C': the novel bins" in str(result.record["notes"])
    with pytest.raises(InputError, match="tested samples' own reads"):
        crossbiome.evaluate(*files, scheme="cv", **DESIGN)


def test_bins_of_all_samples_are_declared(tmp_path):
    listed = manifest(tmp_path, {"a": "ABC"})
    result = crossbiome.evaluate(manifest=listed, **DESIGN)
    assert any(n["warning"] and "all these samples" in n["text"] for n in result.record["notes"])


def test_a_model_takes_one_set(tmp_path):
    with pytest.raises(InputError, match="--hold-out none"):
        crossbiome.train(manifest=manifest(tmp_path, {"a": "BC", "b": "AC"}), **DESIGN)


def test_an_external_manifest_gives_the_scores_of_the_held_out_cohort(tmp_path):
    sets, options = {"a": "BC"}, DESIGN | {"integrate": "stack-avg"}
    sides = {
        "manifest": manifest(tmp_path / "old", sets, "BC"),
        "test_manifest": manifest(tmp_path / "new", sets, "A"),
    }
    external = crossbiome.evaluate(**sides, **options)
    held_out = crossbiome.evaluate(manifest=manifest(tmp_path, sets), **options)
    assert external.record["primary_scheme"] == "external" and len(external.predictions) == 30
    assert scores(external, "A") == pytest.approx(scores(held_out, "A"))
    with pytest.raises(InputError, match="not both"):
        crossbiome.evaluate(**sides, test=tmp_path / "a.csv", **options)
