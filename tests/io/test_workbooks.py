"""Workbooks as people keep them."""

import openpyxl
import pandas as pd
import pytest

from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

SAMPLES = pd.DataFrame({"group": ["a", "b", "a"]}, pd.Index(["S1", "S2", "S3"], name="sample"))
HEADER = ["sample", "OTU1", "OTU2", "OTU3"]
COUNTS = [HEADER, ["S1", 120, 31, 5], ["S2", 40, 700, 18], ["S3", 260, 0, 99]]


@pytest.fixture
def workbook(tmp_path):
    def save(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def with_cells(first, second=700):
    return [HEADER, ["S1", first, 31, 5], ["S2", 40, second, 18], COUNTS[3]]


def test_the_sheet_is_the_one_with_the_samples(workbook):
    header = ["sample", "Acetate", "Butyrate"]
    path = workbook(
        areas=[header, *([f"LAB{number}", 9.5, 0.25] for number in range(9))],
        acids=[header, ["S1", 24.5, "<LOD"], ["S2", 63.25, 2.5], ["S3", 53.5, "<LOD"]],
    )
    dataset = load_dataset(path, SAMPLES)
    assert dataset.table["Butyrate"].to_dict() == {"S1": 0, "S2": 2.5, "S3": 0}
    assert any("[acids]" in note.text and "'areas'" in note.text for note in dataset.notes)
    with pytest.raises(InputError, match="but they are in 'acids'"):
        load_dataset(path, SAMPLES, sheet="areas")
    with pytest.raises(InputError, match="--sheet"):
        load_dataset(path)


def test_two_sheets_with_the_samples_need_a_choice(workbook):
    with pytest.raises(InputError, match=r"'raw', 'rarefied'.*--sheet"):
        load_dataset(workbook(raw=COUNTS, rarefied=with_cells(100)), SAMPLES)


def test_a_sample_sheet_of_numbers_is_no_second_table(workbook):
    people = [["sample", "age", "bmi"], ["S1", 30, 22], ["S2", 40, 23], ["S3", 50, 31]]
    dataset = load_dataset(workbook(people=people, counts=COUNTS))
    assert dataset.features.tolist() == HEADER[1:]
    assert dataset.metadata["age"].tolist() == ["30", "40", "50"]


def test_merged_cells_hold_for_all_that_they_cover(workbook):
    rows = [["Our study"], ["sample", "study", "group"], ["S1", "Feng", "a"], ["S2", None, "b"]]
    path = workbook(["A1:C1", "B3:B4"], counts=COUNTS, samples=[*rows, ["S3", "Yu", "a"]])
    assert load_dataset(path).metadata["study"].tolist() == ["Feng", "Feng", "Yu"]


def test_an_error_cell_is_named(workbook):
    with pytest.raises(InputError, match=r"'S1'.*'OTU1'.*#DIV/0!"):
        load_dataset(workbook(counts=with_cells("#DIV/0!")), missing="zero")


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (("1.598",), None, [1598, 700]),
        (("1,598",), None, [1598, 700]),
        (("1.598",), "point", [1.598, 700]),
        (("1,5", 0.25), None, [1.5, 0.25]),
        (("1.5", 2.125), None, [1.5, 2.125]),
        ((1.598, 2.417), "comma", [1598, 2417]),
        ((1.598, 2.417), "point", [1.598, 2.417]),
        ((1.598, 0.5), "comma", [1.598, 0.5]),
    ],
)
def test_decimal_marks(workbook, cells, decimal, expected):
    table = load_dataset(workbook(counts=with_cells(*cells)), decimal=decimal).table
    assert [table.loc["S1", "OTU1"], table.loc["S2", "OTU2"]] == expected


def test_thousands_that_a_spreadsheet_took_for_decimals_are_not_guessed(workbook):
    with pytest.raises(InputError, match=r"1\.598.*--decimal"):
        load_dataset(workbook(counts=with_cells(1.598, 2.417)))
