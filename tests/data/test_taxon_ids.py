"""A taxon id joins two names only where the names and lineages bear it out."""

import shutil

import pandas as pd
import pytest

import crossbiome
from crossbiome.data.matching import match_taxonomies
from crossbiome.data.taxonomy import describe_features

STEADY = {"Escherichia coli": 562, "Dorea longicatena": 88431, "Akkermansia muciniphila": 239935}
HEADING = (
    "name\ttaxonomy_id\ttaxonomy_lvl\tkraken_assigned_reads\tadded_reads\tnew_est_reads\t"
    "fraction_total_reads\n"
)


def match(one, other):
    frames = [describe_features(list(t), taxids=list(map(str, t.values()))) for t in (one, other)]
    notes = []
    return match_taxonomies(*frames, notes).tolist(), " ".join(note.text for note in notes)


@pytest.mark.parametrize(
    ("old", "new", "taxid"),
    [
        ("Ruminococcus obeum", "Blautia obeum", 40520),
        ("[Eubacterium] rectale", "Agathobacter rectalis", 39491),
        ("Candida glabrata", "Nakaseomyces glabratus", 5478),
        ("Clostridiales bacterium CCNA10", "Intestinibacillus exemplaris", 2109688),
    ],
)
def test_a_renamed_species_matches_by_id_and_is_listed(old, new, taxid):
    found, notes = match(STEADY | {old: taxid}, STEADY | {new: taxid})
    assert found == [0, 1, 2, 3]
    assert f"id alone, as one taxon under two names: {new} and {old} ({taxid})" in notes


def test_renamed_phyla_match_by_id():
    ids = [1239, 976, 201174, 1224]
    old = ["Firmicutes", "Bacteroidetes", "Actinobacteria", "Proteobacteria"]
    new = ["Bacillota", "Bacteroidota", "Actinomycetota", "Pseudomonadota"]
    assert match(*(dict(zip(n, ids, strict=True)) for n in (old, new)))[0] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (STEADY | {"Bacteroides ovatus": 3000001}, STEADY | {"Bacteroides caccae": 3000001}),
        ({"Blautia": 7, "Dorea": 8, "Gemella": 9}, {"Blautia": 7, "Dorea": 8, "Sutterella": 9}),
        (
            {"Blautia": 70, "Dorea": 800, "Gemella": 9000},
            {"Blautia": 75, "Dorea": 830, "Sutterella": 9000},
        ),
        (
            STEADY | {"k__Bacteria|p__Firmicutes|c__Bacilli|s__Enterococcus_faecalis": 511},
            STEADY
            | {"k__Bacteria|p__Pseudomonadota|c__Betaproteobacteria|s__Alcaligenes_faecalis": 511},
        ),
    ],
    ids=["appended genomes", "serial", "renumbered", "other lineage"],
)
def test_other_taxa_with_one_id_stay_apart(one, other):
    found, notes = match(one, other)
    assert found[-1] == -1
    assert "Kept apart" in notes


def cohorts(folder, *profiles, **options):
    for number, taxa in enumerate(profiles):
        rows = "".join(f"{name}\t{taxid}\tS\t50\t0\t50\t0.2\n" for name, taxid in taxa.items())
        (folder / f"s{number}.bracken").write_text(HEADING + rows)
    tables = [folder / f"s{number}.bracken" for number in range(len(profiles))]
    return crossbiome.load_dataset(manifest=pd.DataFrame({"table": tables}), **options)


@pytest.fixture
def taxdump(tmp_path):
    folder = tmp_path / "taxdump"
    folder.mkdir()
    names = {"Buchnera aphidicola": 9, "Exemplum novum": 5000} | STEADY
    lines = (f"{taxid}\t|\t{name}\t|\t\t|\tscientific name\t|\n" for name, taxid in names.items())
    (folder / "names.dmp").write_text("".join(lines))
    (folder / "merged.dmp").write_text("4000\t|\t5000\t|\n")
    shutil.make_archive(folder, "gztar", folder)
    return folder


@pytest.mark.parametrize("ending", ["", "/names.dmp", "/merged.dmp", ".tar.gz"])
def test_an_id_that_ncbi_merged_finds_its_successor(tmp_path, taxdump, ending):
    profiles = STEADY | {"Vetus antiquum": 4000}, STEADY | {"Exemplum novum": 5000}
    assert len(cohorts(tmp_path, *profiles).features) == 5
    assert len(cohorts(tmp_path, *profiles, synonyms=f"{taxdump}{ending}").features) == 4


def test_serial_ids_are_not_looked_up_at_ncbi(tmp_path, taxdump):
    shared = {"Escherichia coli": 7, "Dorea longicatena": 8}
    profiles = shared | {"Gemella sanguinis": 9}, shared | {"Blautia obeum": 9}
    assert len(cohorts(tmp_path, *profiles, synonyms=taxdump).features) == 4


def test_two_kraken_databases(shared):
    dataset = crossbiome.load_dataset(manifest=shared("cases/serial-taxon-ids/manifest.tsv"))
    assert dataset.table["Fusobacterium nucleatum"].tolist() == [90, 180, 0, 0]
    assert dataset.table["Akkermansia muciniphila"].tolist() == [0, 0, 90, 180]
