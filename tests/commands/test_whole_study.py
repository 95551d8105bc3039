"""What joins one command to the next."""

import pytest
from pandas.testing import assert_frame_equal

import crossbiome
from crossbiome import InputError
from tests.cohorts import DESIGN, QUICK, small_study

COUNTS, SHEET = small_study(effect=2.0)
SMALL = {"sizes": "6,4,4", "features": 30, "concentration": 20, "reads": 1000}


def test_simulated_profiles_read_back_as_the_simulated_table(tmp_path):
    made = crossbiome.simulate("cohorts", profiles=True, out=tmp_path / "study", **SMALL)
    read = crossbiome.load_dataset(manifest=tmp_path / "study/manifest.tsv")
    sheet = made.metadata.set_index("sample_id").query("study != 'test'")
    percent = made.abundance.set_index("sample_id").loc[sheet.index] / 10
    assert read.provenance["format"] == "metaphlan"
    assert read.metadata["cohort"].to_dict() == sheet["study"].to_dict()
    assert read.metadata["diagnosis"].to_dict() == sheet["diagnosis"].to_dict()
    assert set(read.features) == set(percent.columns[percent.any()])
    assert read.values == pytest.approx(percent.loc[read.samples, read.features].to_numpy())
    assert len(crossbiome.load_dataset(tmp_path / "study/profiles/test").samples) == 4


def test_profiles_need_a_folder_and_abundances(tmp_path):
    with pytest.raises(InputError, match="Give --out"):
        crossbiome.simulate("cohorts", profiles=True, **SMALL)
    with pytest.raises(InputError, match="log scale"):
        crossbiome.simulate("cohorts", profiles=True, scenario=2, out=tmp_path / "study", **SMALL)


@pytest.mark.parametrize("level", ["species", "genus"])
def test_a_search_its_folder_and_its_file_give_one_model(tmp_path, level):
    grid = {"level": level, "filter": "prevalence:0.3", "model": [QUICK, "knn"]}
    found = crossbiome.search(COUNTS, SHEET, grid=grid, out=tmp_path / "search", **DESIGN)
    first, *others = (
        crossbiome.predict(crossbiome.train(COUNTS, SHEET, pipeline=given, **DESIGN), COUNTS)
        for given in (found.folder / "best.toml", found.folder, found)
    )
    for scores in others:
        assert_frame_equal(scores, first)
    changed = crossbiome.evaluate(COUNTS, SHEET, pipeline=found, model="lasso", **DESIGN)
    assert changed.metrics["pipeline"].unique().tolist() == ["prevalence:0.3 > lasso"]
    with pytest.raises(InputError, match="this is of evaluate"):
        crossbiome.train(COUNTS, SHEET, pipeline=changed, **DESIGN)


def test_a_correction_shows_its_effect_and_not_its_whole_table():
    done = crossbiome.correct(COUNTS, SHEET, cohort="study")
    assert repr(done).startswith(f"Corrected table of {len(COUNTS)} samples")
    assert "r2_after" in done._repr_html_()


def test_an_option_has_the_help_of_its_own_command(cli):
    assert "Possible confounders" in cli("evaluate", "--help")[1]
    assert "Possible confounders" not in cli("gwas", "--help")[1]
    assert "Taxonomic rank" in cli("simulate", "series", "--help")[1]
