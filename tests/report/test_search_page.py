from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome.commands._frame.pages import draw_report
from crossbiome.commands.search.ranking import options_table
from crossbiome.models.pipeline.grid import expand
from tests.report.studies import figure_names, figure_table, figure_text, page_text, run

GRID = {"normalise": ["none", "std"], "model": [f"forest:{trees}" for trees in (1, 2, 3, 9, 30)]}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return run(crossbiome.search, "numeric", tmp_path_factory.mktemp("search"), grid=GRID)


def test_the_page_gives_the_corrected_score_and_the_winners_file(searched):
    text, best = page_text(searched.folder), searched.headline.iloc[0]
    assert f"corrected RMSE, {best.value:#.3g}. The winner scored {best.uncorrected:#.3g}" in text
    assert all(f">{line}<" in text for line in searched.files["best.toml"].splitlines())
    drawn = figure_table(searched.folder, "headline").set_index("estimate")["value"]
    assert drawn["Winner, corrected"] == pytest.approx(best.value)
    assert drawn["Winner, uncorrected"] == pytest.approx(searched.ranking["value"].min())
    assert "lower is better" in figure_text(searched.folder, "differences")


def test_the_figures_cover_the_grid(searched):
    assert figure_table(searched.folder, "distribution")["pipelines"].sum() == 10
    options = figure_table(searched.folder, "options").query("stage == 'model'")
    medians = searched.ranking.groupby("model")["value"].median().sort_values()
    assert options["option"].tolist() == medians.index.tolist()
    assert options["median"].tolist() == pytest.approx(medians.tolist())
    assert len(figure_table(searched.folder, "combinations")) == 10


@pytest.mark.parametrize(
    ("kind", "model", "figure"),
    [
        ("binary", "forest:10", "calibration"),
        ("multiclass", "forest:10", "confusion"),
        ("survival", "coxboost", "survival"),
    ],
)
def test_two_pipelines_need_no_analysis_of_options(tmp_path, kind, model, figure):
    run(crossbiome.search, kind, tmp_path, model=model, normalise="none,std", cohort="none")
    names = figure_names(tmp_path)
    assert {"headline", figure} <= names
    assert not names & {"options", "distribution", "combinations"}


def test_a_large_race_stays_a_short_page(searched, tmp_path):
    recipes = expand(GRID | {"model": [f"forest:{trees}" for trees in range(1, 301)]})
    ranking = pd.DataFrame(recipe.options | {"pipeline": str(recipe)} for recipe in recipes)
    ranking["status"] = np.repeat(["ok", "dropped after 1 of 3 splits", "failed: <why>"], 200)
    values = pd.Series([*np.linspace(2, 3, 199), 1e9])
    ranking = ranking.assign(value=values, lowest=values, highest=values, rank=values.rank())
    ranking = ranking.assign(features=7.0, sees="nothing")
    tables = {"ranking": ranking, "options": options_table(ranking, recipes, -1)}
    draw_report(replace(searched, tables=searched.tables | tables), tmp_path)

    text = page_text(tmp_path)
    for words in ("400 did not finish", "failed: <why>", "The race dropped", "Not drawn: 1 with"):
        assert words in text
    assert len(figure_table(tmp_path, "options")) == 2 + 16
    assert "combinations" not in figure_names(tmp_path)


def test_empty_selections_are_counted(tmp_path):
    run(crossbiome.search, "binary", tmp_path, model="forest:5", select="all,ttest:1e-90")
    assert "1 pipeline selected no feature in at least one split" in page_text(tmp_path)
