import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pandas as pd
import pytest
from scipy.stats import fisher_exact, wilcoxon

import crossbiome
from crossbiome import InputError
from crossbiome.io.output.workspace import WORKSPACE
from crossbiome.models.pipeline.ensemble import Trainer
from tests.cohorts import ARGUMENTS, DESIGN, QUICK, mean_of, small_study, write_study

COUNTS, SHEET = small_study(effect=2.0)
GRID = {
    "filter": ["none", "abundance:0.0001%", "prevalence:0.3"],
    "select": ["all", "wilcoxon:0.5"],
    "normalise": ["none", "log.std", "log.clr"],
    "model": [QUICK, "knn"],
}


def search(counts=COUNTS, sheet=SHEET, **options):
    return crossbiome.search(counts, sheet, **DESIGN | {"grid": GRID} | options)


@pytest.fixture(scope="module")
def full():
    return search()


def test_sharing_work_changes_no_score(full):
    # Two filters keep the same features, and a forest cannot tell log.std from no normaliser.
    assert full.record["work"]["fitted"] <= 2 * 2 * 5 * 3
    for row in full.ranking.iloc[::5].to_dict("records"):
        alone = crossbiome.evaluate(COUNTS, SHEET, **DESIGN, **{name: row[name] for name in GRID})
        assert mean_of(alone) == pytest.approx(row["value"])


def test_the_headline_is_below_the_winners_own_score(full):
    best = full.headline.iloc[0]
    assert best.uncorrected == pytest.approx(full.ranking["value"].max())
    assert best.ci_low < best.value < best.uncorrected
    assert f"{best.value:.2f} (95%" in full.record["summary"]


def test_the_tests_of_an_option(full):
    ranking, row = full.ranking, full.options.query("option == 'knn'").iloc[0]
    pairs = ranking.pivot(index=["filter", "select", "normalise"], columns="model", values="value")
    assert row.paired_p == pytest.approx(wilcoxon(pairs["knn"] - pairs[QUICK]).pvalue)
    assert row.difference == pytest.approx((pairs["knn"] - pairs[QUICK]).mean())
    table = pd.crosstab(ranking["model"] == "knn", ranking["rank"] == 1)
    assert row.enrichment_p == pytest.approx(fisher_exact(table, "greater").pvalue)


def test_a_race_drops_the_hopeless_and_keeps_the_winner():
    grid = {
        "model": [QUICK, "lasso", *(f"forest:{n}:max_depth=1:max_features=1" for n in (1, 2, 3))]
    }
    study = small_study(sizes=(80, 60, 60, 60))
    whole, raced = search(*study, grid=grid), search(*study, grid=grid, race=True)
    assert raced.ranking["status"].str.startswith("dropped").sum() >= 3
    assert raced.record["work"]["fitted"] < whole.record["work"]["fitted"]
    assert raced.ranking["pipeline"][0] == whole.ranking["pipeline"][0]


def test_a_failing_pipeline_is_a_row_with_its_reason():
    result = search(
        COUNTS / COUNTS.to_numpy().sum(axis=1)[:, None], grid={"select": "all,ancombc"}, model=QUICK
    )
    assert result.ranking["value"].notna().tolist() == [True, False]
    assert "--depth" in result.ranking["status"][1]


def test_the_winner_goes_to_train(cli, tmp_path):
    files, out = write_study(tmp_path, COUNTS, SHEET), tmp_path / "out"
    (tmp_path / "grid.toml").write_text(f'level = ["genus", "species"]\nmodel = ["{QUICK}", "knn"]')
    assert cli("search", *files, *ARGUMENTS, "--grid", tmp_path / "grid.toml", "--out", out)[0] == 0
    model = tmp_path / "model"
    assert cli("train", *files, *ARGUMENTS, "--pipeline", out / "best.toml", "--out", model)[0] == 0
    winner = crossbiome.load_result(out).ranking["pipeline"][0]
    assert crossbiome.load_model(model).record["pipeline"] == winner
    assert crossbiome.predict(model, files[0])["score"].notna().all()


@pytest.mark.parametrize(
    "options",
    [{"outcome": "severity"}, {"outcome": "group"}, {"outcome": "days", "event": "died"}],
    ids=str,
)
def test_other_kinds_of_outcome_rank_the_informed_pipeline_first(options, tmp_path):
    model = "coxboost" if "event" in options else QUICK
    grid = {"filter": ["abundance:100%", "none"], "model": model}
    result = search(
        *small_study(), grid=grid, case=None, control=None, **options, out=tmp_path / "s"
    )
    assert result.ranking["filter"].tolist() == ["none", "abundance:100%"]


def test_the_cache_is_used_only_for_the_same_data_settings_and_code(tmp_path, monkeypatch):
    def resumed(counts=COUNTS, sheet=SHEET, **options):
        result = search(
            counts, sheet, grid={"model": [QUICK, "knn"]}, cache=tmp_path / "c", **options
        )
        return result.record["work"]["resumed"]

    assert [resumed(), resumed()] == [0, 6]
    assert resumed(seed=1) == resumed(COUNTS + 1) == resumed(case="control", control="case") == 0
    monkeypatch.setattr("crossbiome.evaluation.runner.code_fingerprint", lambda: "edited")
    assert resumed() == 0


def test_a_file_that_is_no_cache_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my own notes " * 50)
    with pytest.raises(InputError, match="Cannot use the cache"):
        search(cache=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my own notes " * 50


def stored_answers(path):
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            query = "SELECT count(*) FROM work WHERE value LIKE '%scores%'"
            return database.execute(query).fetchone()[0]
    except sqlite3.Error:
        return 0


def test_a_killed_search_resumes(cli, tmp_path):
    files, out = write_study(tmp_path, COUNTS, SHEET), tmp_path / "out"
    grid = {"model": "forest:3000,knn", "filter": ",".join(f"prevalence:0.{k}" for k in range(9))}
    command = ["search", *files, *ARGUMENTS, "--threads", "1", "--out", out]
    command += [part for name, value in grid.items() for part in (f"--{name}", value)]
    workspace = out / WORKSPACE
    with subprocess.Popen([sys.executable, "-m", "crossbiome", *command]) as process:
        while process.poll() is None and not stored_answers(workspace / "finished.sqlite"):
            time.sleep(0.01)
        process.kill()
    assert not [path for path in out.iterdir() if not path.name.startswith(".")]
    assert cli(*command)[0] == 0
    result = crossbiome.load_result(out)
    assert result.record["work"]["resumed"] > 0
    assert result.ranking["value"].tolist() == pytest.approx(
        search(grid=grid).ranking["value"].tolist()
    )
    assert not workspace.exists()


def test_a_small_search_fits_nothing_twice(monkeypatch, tmp_path):
    fitted, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda *a, **k: fitted.append(1) or fit(*a, **k))
    grid = {"model": [QUICK, "knn"]}
    once = search(grid=grid)
    assert len(fitted) == 2 * 3
    refitted = search(grid=grid, cache=tmp_path / "cache")
    for name in ("metrics", "predictions", "importance", "ranking"):
        pd.testing.assert_frame_equal(once.tables[name], refitted.tables[name])
