"""A model reads a new sheet's numbers in the unit that it learnt."""

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome.data.journal import new_journal
from crossbiome.errors import InputError
from crossbiome.models.pipeline.predictors import Encoding

IDS = [f"s{n}" for n in range(40)]
AGES = np.arange(20, 60)
TABLE = pd.DataFrame(np.random.default_rng(0).poisson(50, (40, 4)), IDS, list("abcd"))
SHEET = pd.DataFrame({"dx": np.where(AGES + 9 * (AGES % 2) > 44, "case", "control")}, IDS)


def test_a_saved_model_converts_months_to_its_years(tmp_path):
    years = SHEET.assign(age=AGES, age_units="years")
    path = tmp_path / "model"
    crossbiome.train(TABLE, years, outcome="dx", model="lasso", predictors="age", out=path)
    expected = crossbiome.predict(path, TABLE, years)["score"]
    for sheet in (
        SHEET.assign(age=AGES),
        SHEET.assign(age=[f"{12 * age} months" for age in AGES]),
        SHEET.assign(age=12 * AGES, age_units="months"),
    ):
        np.testing.assert_allclose(crossbiome.predict(path, TABLE, sheet)["score"], expected)


@pytest.mark.parametrize(("unit", "new"), [("%", "0.21"), (" kg", "150 lb")])
def test_other_units_are_refused(unit, new):
    encoding = Encoding.of(SHEET.assign(x=[f"{age}{unit}" for age in AGES]), ["x"], "")
    with pytest.raises(InputError, match=f"learnt column 'x' in {unit.strip()}"):
        encoding.encode(pd.DataFrame({"x": [new]}), "")


def test_a_unit_that_training_lacked_draws_a_warning():
    encoding = Encoding.of(SHEET.assign(x=AGES / 100), ["x"], "")
    with new_journal() as said:
        encoding.encode(pd.DataFrame({"x": ["21%"]}), "")
    assert any(note.warning and "knows no unit" in note.text for note in said.notes)
