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
