"""Designs in which a number could mislead."""

import numpy as np
import pytest

import crossbiome
from crossbiome import InputError
from tests.cohorts import DESIGN, QUICK, small_study

COUNTS, SHEET = small_study(effect=1.5)
LAST = (SHEET["study"] == "Cohort 3").to_numpy()
PLAIN = DESIGN | {"model": QUICK, "specificity": 0}


@pytest.mark.parametrize("command", [crossbiome.evaluate, crossbiome.train])
@pytest.mark.parametrize(("model", "said"), [("default:40", True), (QUICK, False)])
def test_a_cohort_that_the_model_ignores_is_named(command, model, said, caplog):
    sheet = SHEET.assign(diagnosis=SHEET["diagnosis"].mask(LAST, "case"))
    command(COUNTS, sheet, **PLAIN | {"model": model})
    assert ("does not learn from the 30 samples of 'Cohort 3'" in caplog.text) == said


def test_train_refuses_an_outcome_that_is_the_cohort():
    sheet = SHEET.assign(diagnosis=np.where(LAST, "case", "control"))
    with pytest.raises(InputError, match="could only learn to tell the cohorts apart"):
        crossbiome.train(COUNTS, sheet, **PLAIN)


def test_the_training_table_is_no_external_test():
    with pytest.raises(InputError, match="copy of a tested one"):
        crossbiome.evaluate(COUNTS, SHEET, test=COUNTS, **PLAIN)


@pytest.mark.parametrize(("cohort", "name"), [("none", "test"), ("study", "test (external)")])
def test_an_unnamed_external_cohort_is_a_new_one(cohort, name):
    def scores(correct):
        return crossbiome.evaluate(
            COUNTS[~LAST], SHEET[~LAST].replace({"study": {"Cohort 1": "test"}}),
            test=COUNTS[LAST], test_metadata=SHEET[LAST].drop(columns="study"),
            **PLAIN | {"cohort": cohort, "transform": "log", "correct": correct},
        ).predictions  # fmt: skip

    kept, adapted = scores("limma"), scores("limma:unseen=adapt")
    assert set(adapted["test"]) == {name}
    assert not np.allclose(kept["score"], adapted["score"])


def test_one_case_gives_no_sensitivity():
    cases = SHEET.index[LAST & (SHEET["diagnosis"] == "case")]
    result = crossbiome.evaluate(COUNTS, SHEET.drop(cases[1:]), **DESIGN, model=QUICK)
    sizes = result.decisions.set_index(["metric", "test"])["n"]
    assert sizes["sensitivity"].to_dict() == {"Cohort 1": 20, "Cohort 2": 18, "mean": 38}
    assert sizes["specificity", "Cohort 3"] == 15


def test_the_methods_name_each_ingredient_once():
    options = {"model": f"{QUICK},lasso", "select": "all,ttest", "integrate": "merge,avg"}
    text = crossbiome.evaluate(COUNTS, SHEET, **PLAIN | options).record["methods"]
    for words in ("8 pipelines", "random forest", "logistic regression", "ttest", "merge and avg"):
        assert text.count(words) == 1


def test_the_words_suit_the_outcome():
    options = {"cohort": "study", "specificity": 0, "model": "lasso"}
    coded = crossbiome.evaluate(COUNTS, SHEET, outcome="died", **options)
    assert "died = 1 from 0" in coded.record["summary"]
    numeric = crossbiome.evaluate(COUNTS, SHEET, outcome="severity", **options)
    assert "L1-penalised linear regression" in numeric.record["methods"]


@pytest.mark.parametrize("race", [False, True])
def test_a_search_with_nothing_to_train_on_says_so(race):
    sheet = SHEET.assign(diagnosis=SHEET["diagnosis"].mask(LAST, "case"))
    with pytest.raises(InputError, match="No pipeline can be scored"):
        crossbiome.search(
            COUNTS, sheet, **DESIGN, where="study!=Cohort 1", model=f"{QUICK},knn", race=race
        )


def test_a_search_says_what_its_winner_saw():
    result = crossbiome.search(COUNTS, SHEET, **DESIGN, model=QUICK, integrate="stuart,rra")
    assert "(which saw held-out features)" in result.record["summary"]


def test_a_fold_that_recurs_is_not_taken_for_an_earlier_run(tmp_path):
    sheet = SHEET[LAST].groupby("diagnosis").head(3)
    options = {"model": "forest:5,forest:6", "repeats": 5, "cache": tmp_path / "cache"}
    result = crossbiome.search(COUNTS, sheet, **DESIGN, **options, race=True)
    assert result.record["work"]["resumed"] == 0


@pytest.mark.parametrize("one_table", [False, True])
def test_a_common_sheet_leaves_out_only_what_neither_side_uses(one_table):
    sheet = SHEET.copy()
    sheet.loc[sheet.index[[0, -1]], "diagnosis"] = "adenoma"
    table, options = COUNTS[~LAST], {"test": COUNTS[LAST]}
    if one_table:
        table = COUNTS
        options = {"test": COUNTS, "where": "study!=Cohort 3", "test_where": "study=Cohort 3"}
    left_out = crossbiome.evaluate(table, sheet, **PLAIN, **options).left_out
    assert sorted(left_out["sample_id"]) == list(sheet.index[[0, -1]])
