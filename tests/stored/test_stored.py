"""What a released version saved must open, whole, in every later one."""

import html
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crossbiome

HERE = Path(__file__).parent


def relative(path):
    return str(path.relative_to(HERE))


@pytest.mark.parametrize("model", sorted(HERE.glob("*/*.model")), ids=relative)
def test_a_stored_model_gives_the_scores_that_it_gave(model):
    folder = model.parent
    found = crossbiome.predict(model, folder / "samples.tsv", folder / "sheet.tsv", cohort="study")
    expected = pd.read_csv(folder / "scores.tsv", sep="\t")[model.stem]
    assert expected.notna().all()
    np.testing.assert_allclose(found["score"], expected, rtol=1e-5)


@pytest.mark.parametrize("folder", sorted(HERE.glob("*/result")), ids=relative)
def test_a_stored_result_is_read_and_drawn(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy")
    assert len(crossbiome.load_result(folder).predictions) == 106
    assert "told case from control" in crossbiome.report(tmp_path / "copy").read_text("utf-8")


@pytest.mark.parametrize("folder", sorted(HERE.glob("*/results/*")), ids=relative)
def test_a_stored_result_of_each_command_opens_whole(folder, tmp_path):
    result = crossbiome.load_result(folder)
    assert set(result.tables) == {path.stem for path in folder.glob("*.tsv")}
    if result.command not in ("simulate", "index"):  # these have no report
        page = crossbiome.report(shutil.copytree(folder, tmp_path / "copy")).read_text("utf-8")
        assert result.record["summary"] in html.unescape(page)
