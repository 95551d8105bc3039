import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome.commands.correct import checks as batch_checks
from crossbiome.commands.correct.options import CorrectOptions
from crossbiome.models.pipeline.registry import STAGES
from crossbiome.options.declaring import options_of
from crossbiome.preprocess.batch import ComBat

rng = np.random.default_rng(0)
IDS = pd.Index([f"s{number:02}" for number in range(90)], name="sample_id")
SHEET = pd.DataFrame(
    {
        "study": np.repeat(["a", "b", "c"], 30),
        "country": np.repeat(["FRA", "FRA", "JPN"], 30),
        "diagnosis": np.tile(["CRC", "control", "adenoma"], 30),
        "age": rng.integers(30, 80, 90).astype(str),
        "skewed": np.where(np.arange(90) < 33, "yes", "no"),
        "run": ["lone"] + ["x"] * 44 + ["y"] * 45,
        "tube": IDS,
    },
    IDS,
)
LOGS = rng.normal(size=(90, 25)) + np.repeat(rng.normal(size=(3, 25)), 30, axis=0)
TAXA = [f"taxon {number}" for number in range(25)]
COUNTS = pd.DataFrame(rng.poisson(10 * np.exp(LOGS)), IDS, TAXA)
EXPRESSION = pd.DataFrame(LOGS, IDS, TAXA)


@pytest.fixture
def run(cli, tmp_path):
    COUNTS.to_csv(tmp_path / "table.tsv", sep="\t")
    SHEET.to_csv(tmp_path / "sheet.tsv", sep="\t")
    files = tmp_path / "table.tsv", tmp_path / "sheet.tsv", "--out", tmp_path / "out.tsv"
    return lambda options: cli("correct", *files, *options.split())


def correct(table=COUNTS, **options):
    return crossbiome.correct(table, SHEET, **{"cohort": "study"} | options)


@pytest.mark.parametrize("method", ["combat", "limma", "mmuphin", "conqur"])
def test_the_command_writes_what_the_function_returns(run, tmp_path, method):
    status, out, _ = run(f"--cohort study --outcome diagnosis --method {method}")
    expected = correct(method=method)
    assert status == 0
    assert "diagnosis" in out
    assert f"Scale: {expected.scale}" in out
    written = crossbiome.load_dataset(tmp_path / "out.tsv", tmp_path / "sheet.tsv").table
    np.testing.assert_allclose(written.loc[IDS, TAXA], expected.table.loc[IDS])
    before, after = expected.variance.loc[0, ["r2_before", "r2_after"]]
    assert after < before / 5


@pytest.mark.parametrize("name", ["corrected.tsv", "corrected.csv", None])
def test_a_corrected_table_keeps_its_cohorts(tmp_path, name):
    ids = pd.Index([str(number) for number in range(90)], name="sample_id")
    plates = np.array(["1", "a, b", "x=(y):z"])[np.arange(90) // 2 % 3]
    sheet = pd.DataFrame({"diagnosis": ["CRC", "control"] * 45}, ids)
    out = name and tmp_path / name
    labelled = sheet.assign(**{"lot #": plates})
    table = crossbiome.correct(COUNTS.set_axis(ids), labelled, cohort="lot #", out=out).table
    if out:
        by_pandas = pd.read_csv(out, sep="," if out.suffix == ".csv" else "\t", index_col=0)
        np.testing.assert_allclose(by_pandas, table)
    given = out or table.iloc[:9:-1]
    metadata = crossbiome.load_dataset(given, sheet).metadata
    assert metadata["lot #"].tolist() == labelled.loc[metadata.index, "lot #"].tolist()
    rows = crossbiome.differential(given, sheet, outcome="diagnosis", case="CRC").results
    assert set(rows["cohort"]) == {"pooled", *plates}


def test_the_outcome_changes_neither_values_nor_samples():
    labelled = correct(outcome="diagnosis", case="CRC", control="control")
    pd.testing.assert_frame_equal(labelled.table, correct().table)
    assert list(labelled.variance["n"]) == [90, 60]


def test_unbounded_values_are_corrected_as_they_are():
    done = correct(EXPRESSION, reference="B", covariates="age", outcome="age")
    expected = ComBat("b").fit_transform(
        LOGS, cohort=SHEET["study"], covariates=SHEET["age"].astype(float)
    )
    np.testing.assert_allclose(done.table.loc[IDS], expected)
    between = EXPRESSION.groupby(SHEET["study"]).transform("mean").var().sum()
    assert done.variance.loc[0, "r2_before"] == pytest.approx(between / EXPRESSION.var().sum())
    assert any("correction created" in note.text for note in done.notes)


@pytest.mark.parametrize("method", ["combat", "limma"])
def test_counts_percent_and_fractions_give_the_same_table(method):
    fractions = COUNTS.div(COUNTS.sum(axis=1), axis=0)
    for table in (fractions, fractions * 100):
        np.testing.assert_allclose(
            correct(table, method=method).table, correct(method=method).table
        )


def test_without_a_transform_abundances_are_corrected_as_in_sva():
    done = correct(transform="none")
    expected = ComBat(clip=False).fit_transform(COUNTS, cohort=SHEET["study"])
    np.testing.assert_allclose(done.table.loc[IDS], expected)
    assert "negative" in done.scale


def test_mmuphin_returns_counts():
    table = correct(method="mmuphin").table.loc[IDS]
    assert (table.dtypes == np.int64).all()
    np.testing.assert_allclose(table.sum(axis=1), COUNTS.sum(axis=1), atol=13)


def test_a_large_table_is_summarised_on_a_subset(monkeypatch):
    monkeypatch.setattr(batch_checks, "MOST_COMPARED", 45)
    done = correct(outcome="diagnosis")
    assert (len(done.table), list(done.variance["n"])) == (90, [45, 45])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cohort study --outcome skewed", "lies between the cohorts"),
        ("--cohort run", "Not corrected: 'lone'"),
    ],
)
def test_risks_are_announced(run, options, message):
    status, _, err = run(options)
    assert status == 0
    assert message in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cohort none", "needs --cohort"),
        ("--cohort tube", "names samples and not groups"),
        ("--cohort study --where study=a", "at least two cohorts"),
        ("--cohort study --method combot", "Did you mean 'combat'"),
        ("--cohort study --reference d", "'a', 'b', 'c'"),
        ("--cohort study --method mmuphin --reference a", "no --reference"),
        ("--cohort study --method mmuphin --units unbounded", "corrects abundances"),
        ("--cohort study --transform clr --units unbounded", "needs abundances"),
        ("--cohort study --covariates country", "cannot be separated"),
        ("--cohort study --outcome country --case JPN", "would erase it"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(run, tmp_path, options, message):
    status, _, err = run(options)
    assert status == 1
    assert message in err
    assert not (tmp_path / "out.tsv").exists()


def test_an_earlier_table_is_kept_without_force(run, tmp_path):
    (tmp_path / "out.tsv").write_text("mine")
    assert run("--cohort study")[0] == 1
    assert (tmp_path / "out.tsv").read_text() == "mine"
    assert run("--cohort study --force")[0] == 0


def test_conqur_brings_cohorts_to_the_reference_and_keeps_a_covariate():
    sheet = SHEET.assign(dosed=np.where(np.arange(90) % 30 < np.repeat([8, 15, 22], 30), "y", "n"))
    counts = COUNTS.copy()
    counts[TAXA[0]] = np.where(sheet["dosed"] == "y", 500, 100) + np.arange(90) % 7

    def table(**options):
        done = crossbiome.correct(counts, sheet, cohort="study", method="conqur", **options)
        return done.table.loc[IDS, TAXA]

    def medians(table):
        return np.log1p(table[TAXA[1:]]).groupby(sheet["study"]).median()

    for reference in "ac":
        gaps = medians(table(reference=reference.upper())) - medians(counts).loc[reference]
        assert gaps.abs().to_numpy().mean() < 0.1
    kept, lost = (table(reference="a", covariates=names)[TAXA[0]] for names in ("dosed", None))
    assert (kept - counts[TAXA[0]]).abs().max() < 10
    assert (lost - counts[TAXA[0]]).abs().max() > 300


@pytest.mark.parametrize(
    "options",
    [
        "--method combat --outcome diagnosis --case CRC --control control",
        "--method limma --outcome age",
        "--method mmuphin",
        "--method conqur --outcome diagnosis",
    ],
)
def test_the_report_shows_the_cohorts_apart_before_and_together_after(run, tmp_path, options):
    status, out, err = run(f"--cohort study {options} --report {tmp_path / 'report'}")
    assert status == 0, err
    assert "report.html" in out
    figures = {path.stem for path in (tmp_path / "report/figures").glob("*.png")}
    views = ["cohort", "outcome"] if "--outcome" in options else ["cohort"]
    assert figures == {f"pcoa-{view}-{stage}" for view in views for stage in ("before", "after")}
    points = pd.read_csv(tmp_path / "report/ordination.tsv", sep="\t").set_index("stage")
    between = points.groupby(["stage", "cohort"])["PCo1"].transform("mean").groupby("stage").var()
    share = between / points["PCo1"].groupby("stage").var()
    assert share["after"] < 0.2 < 0.5 < share["before"]


def test_a_report_folder_in_use_is_refused_before_any_work(run, tmp_path):
    status, _, err = run(f"--cohort study --report {tmp_path}")
    assert status != 0
    assert "Give --report a new" in " ".join(err.split())
    assert not (tmp_path / "out.tsv").exists()


def test_force_does_not_replace_the_input(tmp_path):
    COUNTS.to_csv(path := tmp_path / "table.tsv", sep="\t")
    with pytest.raises(crossbiome.InputError, match=r"table\.tsv"):
        correct(path, out=path, force=True)
    pd.testing.assert_frame_equal(pd.read_csv(path, sep="\t", index_col=0), COUNTS)


def test_the_methods_are_those_of_the_pipeline():
    (method,) = (option for option in options_of(CorrectOptions) if option.name == "method")
    assert set(method.choices) == set(STAGES["correct"])


def test_the_record_repeats_the_run(tmp_path):
    table, sheet = tmp_path / "counts.tsv", tmp_path / "sheet.tsv"
    counts = np.random.default_rng(1).poisson(20, (len(IDS), 8))
    pd.DataFrame(counts, IDS, list("abcdefgh")).to_csv(table, sep="\t")
    SHEET.to_csv(sheet, sep="\t")
    options = {"cohort": "study", "outcome": "diagnosis", "covariates": "age"}
    first = crossbiome.correct(
        table, sheet, method="conqur", reference="b", seed=3, report=tmp_path / "page", **options
    )
    again = crossbiome.correct(**crossbiome.load_result(tmp_path / "page").record["options"])
    pd.testing.assert_frame_equal(again.table, first.table)
    pd.testing.assert_frame_equal(again.variance, first.variance)
