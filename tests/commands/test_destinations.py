"""No command writes over what it reads."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crossbiome
from tests.cohorts import ARGUMENTS


@pytest.fixture
def simulated(cli, tmp_path):
    assert cli("simulate", "cohorts", "--out", tmp_path)[0] == 0
    return tmp_path / "abundance.tsv", tmp_path / "metadata.tsv"


def test_force_spares_the_inputs(cli, simulated, tmp_path):
    table, sheet = simulated
    for command in (
        ["evaluate", table, sheet, *ARGUMENTS, "--out", tmp_path],
        ["search", table, sheet, *ARGUMENTS, "--out", tmp_path],
        ["train", table, sheet, *ARGUMENTS, "--out", sheet],
        ["predict", sheet, table, "--out", sheet],
    ):
        status, _, error = cli(*command, "--force")
        assert (status, "would replace the input" in error) == (1, True)


def test_simulated_data_have_no_report(cli, simulated, tmp_path):
    assert "simulated data, which have no report" in cli("report", tmp_path)[2]


def test_text_is_never_written_under_a_workbooks_name(cli, tmp_path):
    status, _, error = cli("predict", "model", "table", "--out", tmp_path / "scores.XLSX")
    assert (status, "use .tsv or .csv" in error) == (1, True)


def test_force_spares_what_a_manifest_lists(cli, simulated, tmp_path):
    manifest = tmp_path / "studies.tsv"
    manifest.write_text("table\tmetadata\nabundance.tsv\tmetadata.tsv\n")
    for command, out in (("evaluate", tmp_path), ("train", simulated[1])):
        status, _, error = cli(command, "--manifest", manifest, *ARGUMENTS, "--out", out, "--force")
        assert (status, "would replace the input" in error) == (1, True)


def test_force_spares_a_folder_of_profiles(cli, tmp_path):
    (tmp_path / "S1.txt").touch()
    status, _, error = cli("predict", "model", tmp_path, "--out", tmp_path / "S1.txt", "--force")
    assert (status, "a file of the input folder" in error) == (1, True)


def test_a_tilde_is_the_home_folder(cli, simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert cli("differential", *simulated, *ARGUMENTS, "--out", "~/found")[0] == 0
    assert (tmp_path / "found/results.tsv").is_file() and not (tmp_path / "~").exists()


def test_a_loop_of_links_is_no_destination(cli, simulated, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for command in ("differential", "train"):
        status, _, error = cli(command, *simulated, *ARGUMENTS, "--out", tmp_path / "loop")
        assert (status, "Cannot write" in error) == (1, True)


def test_a_column_may_share_the_name_of_the_result(cli, simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert cli("correct", *simulated, *ARGUMENTS, "--out", "study", "--force")[0] == 0


def test_force_spares_what_a_folder_of_profiles_links_to(cli, simulated, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/S1.tsv").symlink_to(simulated[0])
    status, _, error = cli("diversity", tmp_path / "links", "--out", tmp_path, "--force")
    assert (status, "would replace the input" in error) == (1, True)


def test_a_cache_may_lie_in_the_result_folder(cli, simulated, tmp_path):
    out = tmp_path / "s"
    search = ["search", *simulated, *ARGUMENTS, "--model", "forest:5,knn", "--out", out]
    assert cli(*search, "--cache", out / "cache.db")[0] == 0
    status, _, said = cli(*search, "--cache", out / "cache.db", "--force")
    assert (status, "Reused" in said) == (0, True)


def test_force_replaces_a_stored_result_and_its_redrawn_report(cli, tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "stored/1/result", tmp_path / "old")
    crossbiome.report(crossbiome.load_result(out))
    assert cli("simulate", "cohorts", "--out", out, "--force")[0] == 0
    left = {path.name for path in out.iterdir()}
    assert left == {"abundance.tsv", "metadata.tsv", "truth.tsv", "run.json"}


def test_an_unsaved_result_cannot_be_redrawn():
    with pytest.raises(crossbiome.InputError, match="not saved"):
        crossbiome.report(crossbiome.simulate("cohorts"))


def test_notes_are_shown_when_a_run_fails(cli, simulated):
    table, sheet = simulated
    sheet.write_text("".join(sheet.read_text().splitlines(keepends=True)[:-7]))
    status, _, said = cli("differential", table, sheet, "--outcome", "nothing")
    assert status == 1
    assert said.index("7 samples") < said.index("Error: ")


def test_output_in_a_narrow_encoding_is_no_failure(tmp_path):
    table = tmp_path / "table.tsv"
    table.write_text("sample_id\tOTU1\tOTU2\n样本\t3\t4\nb\t5\t1\n", encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "crossbiome", "inspect", table],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (done.returncode, rb"\u6837" in done.stdout) == (0, True)


def test_an_input_in_the_work_folder_is_not_cleared_away(cli, tmp_path):
    genotypes = tmp_path / "w" / ".crossbiome-work"
    assert (
        cli("simulate", "genotypes", "--people", 40, "--variants", 99, "--out", genotypes)[0] == 0
    )
    status, _, error = cli("ancestry", genotypes / "genotypes.bed", "--out", tmp_path / "w")
    assert (status, "which this run clears" in error) == (1, True)
    assert (genotypes / "genotypes.bed").exists()


@pytest.mark.parametrize("maker", ["index", "profile"])
def test_an_analysis_never_replaces_an_index_or_profiles(cli, simulated, tmp_path, maker):
    (made := tmp_path / "made").mkdir()
    (made / "costly").touch()
    (made / "run.json").write_text(f'{{"command": "{maker}", "written": ["run.json", "costly"]}}')
    for force in ([], ["--force"]):
        status, _, error = cli("diversity", *simulated, "--out", made, *force)
        assert (status, "no other command replaces" in error) == (1, True)
    assert (made / "costly").exists()
