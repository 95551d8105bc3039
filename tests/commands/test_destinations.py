"""No command writes over what it reads."""

import pytest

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
