import json

import numpy as np
import pandas as pd
import pytest

import crossbiome


@pytest.fixture
def frames():
    generator = np.random.default_rng(0)
    ids = pd.Index([f"s{number}" for number in range(40)], name="sample_id")
    counts = generator.multinomial(20_000, generator.dirichlet(np.full(60, 0.5), 40))
    table = pd.DataFrame(counts, ids, [f"OTU{number}" for number in range(60)])
    sheet = pd.DataFrame({"study": np.repeat(["A", "B"], 20), "arm": ["x", "y"] * 20}, ids)
    return table, sheet


@pytest.fixture
def write(tmp_path):
    def files(table, sheet):
        table.to_csv(tmp_path / "table.tsv", sep="\t")
        sheet.to_csv(tmp_path / "sheet.tsv", sep="\t")
        return tmp_path / "table.tsv", tmp_path / "sheet.tsv"

    return files


def test_sound_data(cli, frames, write):
    status, out, _ = cli("inspect", *write(*frames), "--outcome", "arm", "--cohort", "study")
    assert status == 0
    assert "No problem was found." in out
    assert ["A", "20", "20", "60", "10", "10"] in [line.split() for line in out.splitlines()]


def test_json_names_every_fault(cli, frames, write):
    table, sheet = frames
    table.loc["s3"] = 0
    table.loc["s30"] = table.loc["s4"]
    status, out, _ = cli("inspect", *write(table, sheet.drop("s7")), "--json")
    facts = json.loads(out)
    assert status == 0
    assert [facts[key] for key in ("samples", "features", "units")] == [39, 60, "counts"]
    assert facts["samples_used"] == 38
    assert set(facts["left_out"]) == {"s3", "s7"}
    assert [set(pair["samples"]) for pair in facts["duplicates"]] == [{"s4", "s30"}]
    for evidence in ("'s3'", "'s7'", "between A and B"):
        assert any(evidence in warning for warning in facts["warnings"])


def test_python_takes_frames_and_prints_nothing(frames, capsys):
    inspection = crossbiome.inspect(*frames, outcome="study", cohort="study")
    assert (inspection.samples, inspection.features, inspection.units) == (40, 60, "counts")
    assert "cannot be told apart" in inspection.warnings[0]
    assert capsys.readouterr().out == ""


def test_a_table_alone(frames, write):
    inspection = crossbiome.inspect(write(*frames)[0])
    assert (inspection.samples, inspection.features, inspection.warnings) == (40, 60, [])


def test_a_table_of_zeros(frames):
    inspection = crossbiome.inspect(frames[0] * 0, frames[1])
    assert inspection.samples_used == 0
    assert "40 empty samples" in str(inspection)


def test_a_sample_sheet_alone(cli, frames, write):
    status, out, _ = cli("inspect", write(*frames)[1])
    assert status == 0
    assert "This is a sample sheet" in out
    assert "A (20), B (20)" in out


def test_a_taxonomy_file_alone(tmp_path):
    path = tmp_path / "taxonomy.tsv"
    path.write_text("Feature ID\tTaxon\nOTU1\tk__Bacteria; p__Firmicutes\n")
    inspection = crossbiome.inspect(path)
    assert (inspection.format, inspection.features) == ("taxonomy", 1)
    assert "--taxonomy" in str(inspection)


def test_a_misspelt_column_is_refused(cli, frames, write):
    status, out, err = cli("inspect", *write(*frames), "--outcome", "arn", "--json")
    assert (status, out) == (1, "")
    assert "Did you mean 'arm'?" in err
