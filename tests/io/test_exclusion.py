"""Host reads, and --exclude."""

import pandas as pd
import pytest

from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset

BLAUTIA = "k__Bacteria|p__Bacillota|g__Blautia|s__Blautia_obeum"
COLI = "k__Bacteria|p__Pseudomonadota|g__Escherichia|s__Escherichia_coli"
HUMAN = "k__Eukaryota|p__Chordata|g__Homo|s__Homo_sapiens"


def shares(dataset):
    return dict(zip(dataset.taxonomy["label"], dataset.relative()[0].round(6), strict=True))


def frame(values):
    return pd.DataFrame([values, values], index=["S1", "S2"])


@pytest.fixture
def report(write):
    return write(
        "a.kreport",
        "100 1000 0 R 1 root",
        "8 80 0 D 2 ~Bacteria",
        "8 80 0 P 1239 ~~Bacillota",
        "8 80 20 G 572511 ~~~Blautia",
        "4 40 40 S 40520 ~~~~Blautia~obeum",
        "2 20 20 S 1532 ~~~~Blautia~coccoides",
        "92 920 0 D 2759 ~Eukaryota",
        "2 20 0 K 4751 ~~Fungi",
        "2 20 0 P 4890 ~~~Ascomycota",
        "2 20 0 G 5475 ~~~~Candida",
        "2 20 20 S 5476 ~~~~~Candida~albicans",
        "90 900 0 K 33208 ~~Metazoa",
        "90 900 100 P 7711 ~~~Chordata",
        "80 800 0 G 9605 ~~~~Homo",
        "80 800 800 S 9606 ~~~~~Homo~sapiens",
    )


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        (None, {"Blautia obeum": 0.5, "Blautia coccoides": 0.25, "Candida albicans": 0.25}),
        ("genus", {"Blautia": 0.8, "Candida": 0.2}),
        ("phylum", {"Bacillota": 0.8, "Ascomycota": 0.2}),
        ("kingdom", {"Bacteria": 0.8, "Eukaryota": 0.2}),
    ],
)
def test_the_host_leaves_every_rank_of_a_stack(report, level, expected):
    dataset = load_dataset(report, level=level)
    assert shares(dataset) == expected
    assert any("Homo sapiens" in n.text and "90.0%" in n.text for n in dataset.notes)


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
@pytest.mark.parametrize(
    "host", [HUMAN, "Homo sapiens", "Mus_musculus", "Eukaryota;Streptophyta;Magnoliopsida"]
)
def test_shares_are_of_what_is_not_host(host, scale):
    names = ["Blautia obeum", "Escherichia coli", host]
    table = frame(dict(zip(names, (7.5 * scale, 2.5 * scale, 90 * scale), strict=True)))
    assert shares(load_dataset(table)) == {"Blautia obeum": 0.75, "Escherichia coli": 0.25}


def test_namesakes_of_hosts_stay():
    names = [
        "k__Bacteria|p__Cyanobacteria|c__Chloroplast|o__Streptophyta",
        "s__Wolbachia_endosymbiont_of_Drosophila_melanogaster",
        "Mus musculus papillomavirus 1",
        "Glycine",
    ]
    dataset = load_dataset(frame(dict.fromkeys(names, 200)), metadata_columns="none")
    assert dataset.features.tolist() == names
    assert any("--exclude Chloroplast" in note.text for note in dataset.notes)


def test_otus_of_plants_stay(write):
    table = write(
        "t.tsv",
        "OTU S1 S2 taxonomy",
        "OTU1 500 600 k__Eukaryota;p__Streptophyta;g__Klebsormidium",
        "OTU2 500 600 k__Eukaryota;p__Chordata;c__Mammalia",
    )
    assert load_dataset(table).features.tolist() == ["OTU1"]


def test_a_survey_of_animals_keeps_them():
    names = ["Bos taurus", "Sus scrofa", "Gallus gallus", "Ovis aries", "Candida albicans"]
    assert load_dataset(frame(dict.fromkeys(names, 200))).features.tolist() == names


def test_the_host_stays_on_request_and_for_a_model_that_knows_it(report):
    kept = load_dataset(report, exclude="none")
    assert "Homo sapiens" in kept.features
    assert "Homo sapiens" in load_dataset(kept).features
    assert "Homo sapiens" in load_dataset(report, like=kept.taxonomy).features


@pytest.mark.parametrize(
    "taxon", ["Candida albicans", "ascomycota", "Fungi", "4751", "5475", "k__Eukaryota|g__Candida"]
)
def test_exclude_takes_names_ids_and_lineages(report, taxon):
    assert shares(load_dataset(report, exclude=taxon, level="genus")) == {"Blautia": 1}


def test_an_excluded_species_leaves_its_genus(report):
    dataset = load_dataset(report, exclude="Blautia_obeum", level="genus")
    assert dataset.table.iloc[0].to_dict() == {"Blautia": 40, "Candida": 20}


def test_exclude_of_a_plain_feature_keeps_the_units():
    table = frame({"gene1": -1.5, "gene2": 2.5, "gene3": 0.1})
    dataset = load_dataset(table, exclude=["gene2"])
    assert (dataset.features.tolist(), dataset.units) == (["gene1", "gene3"], "unbounded")


def test_unknown_and_all_embracing_names_are_refused(report):
    with pytest.raises(InputError, match="Did you mean 'Blautia'"):
        load_dataset(report, exclude="Blauttia")
    with pytest.raises(InputError, match="leaves no feature"):
        load_dataset(report, exclude="Bacteria,Eukaryota")


def test_one_table_of_a_manifest_is_enough(write):
    write("a.tsv", "taxon S1 S2", f"{BLAUTIA} 500 600", f"{COLI} 700 800")
    write("b.tsv", "taxon S3 S4", f"{BLAUTIA} 500 600")
    manifest = write("m.tsv", "cohort table", "A a.tsv", "B b.tsv")
    assert load_dataset(manifest=manifest, exclude="Escherichia").features.tolist() == [BLAUTIA]
