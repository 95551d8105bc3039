"""Declared types, damaged rows, and the headings of a manifest."""

import pandas as pd
import pytest

from crossbiome import evaluate
from crossbiome.data.columns import read_column
from crossbiome.data.study import define_study
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

HEADER = "id group age bmi sex note"
ROWS = [
    f"s{n} {('case', 'control')[n % 2]} {40 + 3 * n} {20.5 + n} {'mf'[n // 2 % 2]} ok"
    for n in range(12)
]


@pytest.fixture
def table(write):
    return write("table.tsv", "sample a b", *(f"s{n} {n + 1} 7" for n in range(12)))


def test_declared_types_survive_joining_selecting_and_merging(table, write):
    for name, rows, types in (
        ("x", range(6), ["#q2:types Categorical numeric"]),
        ("y", range(6, 12), []),
    ):
        write(name, "id room batch", *types, *(f"s{n} {n % 3} {n % 3}" for n in rows))
    manifest = write("m", "cohort table metadata", "A table.tsv x", "B table.tsv y")
    dataset = load_dataset(manifest=manifest)
    study = define_study(dataset, outcome="room", covariates="room,batch", where="id!=s0")
    assert study.outcome.kind == "multiclass"
    assert study.covariates.iloc[0].tolist() == ["1", 1.0]


def test_frames_declare_types_too(table, write):
    ids, codes = [f"s{n}" for n in range(12)], [1, 2, 3] * 4
    factor = pd.DataFrame({"room": pd.Categorical(codes)}, ids)
    rows = (f"{sample} {code}" for sample, code in zip(ids, codes, strict=True))
    qiime = pd.read_csv(write("m", "id room", "#q2:types categorical", *rows), sep="\t")
    for frame in (factor, qiime):
        dataset = load_dataset(table, frame)
        assert define_study(dataset, outcome="room").outcome.classes == ("1", "2", "3")
        assert not dataset.left_out


def test_fractions_beside_percent_are_refused(table, write):
    sheet = write("m", "id fat lean", "s0 0.20 20", "s1 21% 21%", "s2 0.22 unknown")
    metadata = load_dataset(table, sheet).metadata
    assert read_column(metadata, "lean", "").dropna().tolist() == [20, 21]
    with pytest.raises(InputError, match=r"'0\.20'.*'21%'"):
        read_column(metadata, "fat", "")


@pytest.mark.parametrize(
    ("line", "row", "message"),
    [
        (6, "s4 case 24.5 m ok", "line 6.*'ok' seems to belong under 'note'"),
        (13, "s11 cont", "line 13.*cut short"),
        (4, "s2 case\0 46 22.5 f ok", "line 4 holds a NUL"),
        (4, 's2 case 46 22.5 f "late', "line 4 opens a quote"),
    ],
)
def test_a_damaged_row_is_refused_with_its_line(table, write, line, row, message):
    lines = [HEADER, *ROWS]
    lines[line - 1] = row
    with pytest.raises(InputError, match=message):
        load_dataset(table, write("m", *lines))


def test_a_last_row_that_ends_early_is_cut_only_without_a_line_end(table, write):
    sheet = write("m", HEADER, *ROWS[:-1], "s11 control 7")
    text = sheet.read_text().rstrip("\n")
    sheet.write_text(text + "\n")
    assert load_dataset(table, sheet).metadata.loc["s11", "age"] == "7"
    sheet.write_text(text)
    with pytest.raises(InputError, match="cut short"):
        load_dataset(table, sheet)


@pytest.mark.parametrize("every", [1, 2, 5])
def test_empty_cells_at_the_end_of_a_row_may_be_left_off(table, write, every):
    rows = [row.rsplit(" ", 1 + n % 3)[0] if n % every == 0 else row for n, row in enumerate(ROWS)]
    metadata = load_dataset(table, write("m", HEADER, *rows)).metadata
    assert metadata["age"].tolist() == [str(40 + 3 * n) for n in range(12)]


@pytest.mark.parametrize("separator", ["\t", ","])
def test_ditto_marks_repeat_the_value_above(table, tmp_path, separator):
    rows = ["id|group|note", "s0|case|a", 's1|"|b', "s2|control|c", 's3|control|"', 's4|"|d']
    (sheet := tmp_path / "m").write_text("\n".join(rows).replace("|", separator) + "\n")
    metadata = load_dataset(table, sheet).metadata
    assert metadata["group"].tolist() == ["case"] * 2 + ["control"] * 3
    assert metadata["note"].tolist() == list("abccd")


def test_a_manifest_skips_comments_and_remarks_but_not_misspelt_headings(table, write):
    write("x", "id y", "s0 a", "s1 b")
    rows = ["A table.tsv x counts 1", "#B gone.tsv gone counts 2"]
    dataset = load_dataset(manifest=write("m", "study table meta notes #year", *rows))
    assert dataset.metadata["cohort"].to_dict() == {"s0": "A", "s1": "A"}
    with pytest.raises(InputError, match=r"unknown column 'unit'. Did you mean 'units'"):
        load_dataset(manifest=write("m", "cohort table metadata unit #year", *rows))


def test_a_feature_that_is_named_as_a_column_is_explained(table, write):
    with pytest.raises(InputError, match=r"read as a feature.*--metadata-columns b"):
        define_study(load_dataset(table, write("m", HEADER, *ROWS)), covariates="b")


def test_age_bands_of_one_cohort_are_not_merged_with_years_of_another(shared):
    folder = shared("data/designs/metabolomes")
    cohorts = ["KIM_ADENOMAS_2020", "SINHA_CRC_2016"]
    manifest = pd.DataFrame(
        {
            "cohort": cohorts,
            "table": [next((folder / name).glob("genera*")) for name in cohorts],
            "metadata": [folder / name / "metadata.tsv.gz" for name in cohorts],
        }
    )
    with pytest.raises(InputError, match=r"numbers in cohort 'SINHA.*labels in cohort 'KIM"):
        define_study(load_dataset(manifest=manifest), covariates="Age")


def test_fractions_beside_another_sheets_percent_are_refused(table, write):
    write("x", "id fat", "s0 21%", "s1 30%")
    write("y", "id fat", "s2 0.21", "s3 0.3")
    manifest = write("m", "cohort table metadata", "A table.tsv x", "B table.tsv y")
    with pytest.raises(InputError, match=r"'21%'.*'0\.21'"):
        read_column(load_dataset(manifest=manifest).metadata, "fat", "")
    assert define_study(load_dataset(table, manifest.parent / "x"), where="fat>25%").y.size == 1


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("dose", ["0", "5 mg", "10 mg"]), ("mouse_line", ["WT", "het", "null"]), ("sex", list("129"))],
)
def test_groups_stay_groups(heading, cells):
    assert read_column(pd.DataFrame({heading: cells * 4}), heading, "").tolist() == cells * 4


def test_the_reading_of_two_frames_names_both_and_only_real_columns():
    ids = [f"s{n}" for n in range(40)]
    counts = pd.DataFrame({"a": range(1, 41), "b": range(90, 50, -1), "c": 7}, ids)
    sheet = pd.DataFrame({"dx": ["case", "control"] * 20}, ids)
    result = evaluate(
        counts[:24], sheet, test=counts[24:], test_metadata=sheet, outcome="dx", model="lasso"
    )
    read_as = result.reading.set_index("name")["read_as"]
    assert set(read_as.index) == {"the table", "the table (2)", "dx"}
    assert "in 24 samples" in read_as["the table"]
