from typing import get_args

import pandas as pd
import pytest

import crossbiome
from crossbiome.commands.search.options import GridName
from crossbiome.models.pipeline.grid import PRESETS, named_grids
from crossbiome.options.declaring import options_of
from crossbiome.options.models import PipelineOptions
from tests.cohorts import DESIGN, small_study, write_study


def test_the_declared_choices_are_those_that_exist():
    choices = {option.name: option.choices for option in options_of(PipelineOptions)}
    assert choices["preset"] == tuple(PRESETS)
    assert get_args(GridName) == tuple(named_grids([]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("evaluate", {"model": "forest:5", "covariates": "sex", "where": "sex=f,m"}),
        ("search", {"grid": {"model": ["forest:5", "knn"], "select": "none"}, "race": True}),
        ("search", {"grid": "MiDx-Screen", "filter": "none", "model": "knn"}),
    ],
)
def test_a_record_repeats_its_run(tmp_path, name, options):
    command = getattr(crossbiome, name)
    first = command(*write_study(tmp_path, *small_study()), **DESIGN, **options)
    assert first.record["options"]["scheme"] == ["lodo"]
    again = command(**first.record["options"])
    pd.testing.assert_frame_equal(again.metrics, first.metrics)
    assert again.record["options"] == first.record["options"]


def test_the_card_says_how_the_models_columns_were_read_and_names_nobody(tmp_path):
    counts, sheet = small_study()
    sheet["person"] = [f"patient{number // 2}" for number in range(len(sheet))]
    sheet["ward"] = "north"
    files, path = write_study(tmp_path, counts, sheet), tmp_path / "saved.model"
    further = {"predictors": "sex", "subject": "person", "where": "ward=north"}
    crossbiome.train(*files, **DESIGN, **further, model="forest:5", out=path)
    model = crossbiome.load_model(path)
    assert {entry["name"] for entry in model.record["columns"]} == {"diagnosis", "study", "sex"}
    assert "Column sex is read as 2 labels" in repr(model.card)
    assert not any(word in str(model.record) for word in ("patient", "counts.tsv", "sheet.tsv"))
