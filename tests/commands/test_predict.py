import logging

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError
from tests.cohorts import DESIGN, QUICK, small_study

COUNTS, SHEET = small_study()
NEW = COUNTS.iloc[::4] // 3
PERCENT = NEW.div(NEW.sum(axis=1), axis=0) * 100


@pytest.fixture(scope="module")
def model():
    return crossbiome.train(COUNTS, SHEET, **DESIGN, model=QUICK)


def scores(model, table, **options):
    return crossbiome.predict(model, table, **options)["score"].to_numpy()


@pytest.mark.parametrize(
    "table",
    [
        PERCENT,
        PERCENT / 100,
        NEW.iloc[:, ::-1],
        NEW.T,
        PERCENT.assign(**{"s__Other_one": 0.0}),
        NEW.rename(columns=lambda name: name.split("|s__")[1].replace("_", " ")),
    ],
    ids=["percent", "fractions", "reordered", "transposed", "extra", "leaf names"],
)
def test_another_form_of_a_table_gives_the_same_scores(model, table):
    np.testing.assert_allclose(scores(model, table), scores(model, NEW))


def test_a_profile_of_one_sample_scores_as_in_the_batch(model):
    profile = PERCENT.iloc[[3]]
    assert scores(model, profile.loc[:, profile.iloc[0] > 0]) == scores(model, PERCENT)[3]


def test_features_cut_from_a_table_are_the_training_median_and_their_importance_is_stated(
    model, caplog
):
    top = model.importance.head(3)
    with caplog.at_level(logging.INFO, "crossbiome"):
        without = scores(model, PERCENT.drop(columns=top.index))
    assert f"{top.sum():.1%} of its importance" in caplog.text
    medians = (COUNTS.div(COUNTS.sum(axis=1), axis=0) * 100)[top.index].median()
    filled = PERCENT.assign(**medians)
    possible = (filled.sum(axis=1) < 105).to_numpy()  # the rest would be refused as percentages
    assert possible.sum() > 10
    assert (without[possible] == scores(model, filled[possible], units="percent")).all()


def test_absent_unbounded_values_are_the_training_median():
    logs = np.log(COUNTS + 1) - 5
    model = crossbiome.train(logs, SHEET, **DESIGN, model=QUICK)
    top = model.importance.index[0]
    filled = scores(model, logs.assign(**{top: logs[top].median()}))
    assert (scores(model, logs.drop(columns=top)) == filled).all()


@pytest.mark.parametrize("table", [PERCENT, NEW], ids=["percent", "counts"])
def test_a_table_that_shares_too_little_is_refused(model, table):
    kept = model.importance.index[-25:]
    for poor in (table[kept], table.rename(columns=lambda f: f if f in kept else f"x{f[::-1]}")):
        with pytest.raises(InputError, match="would mean nothing"):
            scores(model, poor)


def test_logarithms_are_refused_by_a_model_of_abundances(model):
    with pytest.raises(InputError, match="negative values"):
        scores(model, np.log(PERCENT + 1e-3))


def test_an_empty_sample_gets_no_score(model):
    table = crossbiome.predict(model, pd.concat([NEW, NEW.iloc[[0]].set_axis(["blank"]) * 0]))
    assert table["score"].isna().tolist() == [False] * len(NEW) + [True]
    assert table["status"].iloc[-1] == "nothing was classified"


def test_ids_stay_text_in_the_file(model, tmp_path):
    crossbiome.predict(model, NEW.iloc[:3].set_axis(["007", "=1+1", "NA"]), out=tmp_path / "s.tsv")
    lines = (tmp_path / "s.tsv").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == ["sample_id", "007", "'=1+1", "NA"]


def test_adapting_removes_a_new_cohorts_shift():
    logs = np.log(COUNTS + 1) - 5
    model = crossbiome.train(logs, SHEET, **DESIGN, correct="combat", model="lasso")
    shifted = logs + np.random.default_rng(0).normal(0, 2, logs.shape[1])

    def gap(**options):
        return np.abs(scores(model, shifted, **options) - scores(model, logs, **options)).mean()

    assert gap(adapt=True) < gap() / 4
    assert set(crossbiome.predict(model, logs, adapt=True)["sees"]) == {"features"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest,lasso"}, "fits one pipeline"),
        ({"select": "wilcoxon:1e-30"}, "nothing to train on"),
        ({"integrate": "loso-auc"}, "own labels"),
        ({"correct": "combat:reference=test"}, "unseen=adapt"),
    ],
)
def test_what_cannot_be_saved_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        crossbiome.train(COUNTS, SHEET, **DESIGN | {"model": QUICK} | options)
