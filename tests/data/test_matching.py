import hashlib

import numpy as np
import pandas as pd
import pytest

from crossbiome.data.dataset import Dataset
from crossbiome.data.levels import at_level, levels_of
from crossbiome.data.matching import match_taxonomies
from crossbiome.data.taxonomy import is_unclassified, short_name
from crossbiome.data.units import Units
from crossbiome.errors import InputError

SEQUENCE = "ACGT" * 20


def dataset(*features):
    values = np.arange(1.0, len(features) + 1)[None]
    return Dataset(values, pd.DataFrame(index=["s"]), pd.DataFrame(index=features), Units.COUNTS)


def match(wanted, features):
    return match_taxonomies(pd.DataFrame(index=wanted), dataset(*features).taxonomy).tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("k__Bacteria|p__Firmicutes|g__Blautia|s__Blautia_obeum", "Blautia obeum"),
        ("k__Bacteria|p__Firmicutes|g__Blautia", "d__Bacteria; p__Bacillota; g__Blautia"),
        ("k__Bacteria.p__Firmicutes.g__Blautia", "D_0__Bacteria;D_1__Firmicutes;D_5__Blautia"),
        ("k__Bacteria; g__Blautia; s__obeum", "s__Blautia_obeum"),
        ("s__Eubacterium_rectale", "[Eubacterium] rectale"),
        ("s__Dorea_sp_CAG_317", "d_Bacteria|s_Dorea sp. CAG:317"),
        ("k__Bacteria;f__Lachnospiraceae;g__", "Lachnospiraceae_unclassified"),
        ("k__Bacteria|s__Blautia_obeum", "species:Blautia obeum"),
        ("PWY-7208: superpathway of salvage", "PWY-7208"),
        (SEQUENCE, hashlib.md5(SEQUENCE.encode()).hexdigest()),
    ],
)
def test_spellings_of_one_feature_match(one, other):
    assert match(["x", one], [other]) == [1]
    assert match([other], [one, "x"]) == [0, -1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("k__Bacteria|p__Actinobacteria", "k__Bacteria|p__Actinobacteria|c__Actinobacteria"),
        ("k__Bacteria;f__A;g__uncultured", "k__Bacteria;f__B;g__uncultured"),
        ("k__Bacteria;f__A;g__", "k__Bacteria;f__B;g__"),
        ("k__Bacteria;g__Bacteroides;s__caccae", "k__Bacteria;g__Anaerostipes;s__caccae"),
        ("k__Bacteria;g__[Ruminococcus]", "k__Bacteria;g__Ruminococcus"),
        ("k__Bacteria|g__Morganella", "k__Eukaryota|g__Morganella"),
        ("s__Veillonella parvula_A", "s__Veillonella_parvula"),
        ("PWY-1: name|g__X.s__Y", "PWY-1: name"),
        ("EC-1: oxidase", "EC-1.1: oxidase"),
    ],
)
def test_different_features_never_match(one, other):
    assert match([one], [other]) == match([other], [one]) == [-1]


def test_a_genus_name_in_two_families_needs_its_family():
    both = ["k__Bacteria;f__A;g__Clostridium", "k__Bacteria;f__B;g__Clostridium"]
    assert match(both, ["k__Bacteria|f__B|g__Clostridium", "Clostridium"]) == [1, -1]
    assert match(["k__Bacteria|f__B|g__Clostridium"], both) == [-1, 0]


def test_levels_add_up_and_lose_nothing():
    species = dataset(
        "k__B|p__P|g__G|s__G_a", "k__B|p__P|g__G|s__G_b", "k__B|p__P|g__|s__", "other"
    )
    assert levels_of(species) == ["phylum", "genus", "species"]
    genera = at_level(species, "Genus")
    assert genera.table.loc["s"].to_dict() == {"k__B|p__P|g__G": 3, "k__B|p__P|g__": 3}
    assert genera.unclassified.tolist() == [4]
    with pytest.raises(InputError, match="offers 'phylum', 'genus'"):
        at_level(genera, "species")
    with pytest.raises(InputError, match="--taxonomy"):
        at_level(dataset("OTU1"), "genus")


@pytest.mark.parametrize(
    ("feature", "name"),
    [
        ("k__Bacteria|g__Blautia|s__Blautia_obeum", "Blautia obeum"),
        ("k__Bacteria;f__Lachnospiraceae;__;__", "Lachnospiraceae unclassified"),
        ("Bacteria(100);Firmicutes(98);", "Firmicutes"),
        ("HLA_A", "HLA_A"),
    ],
)
def test_short_name(feature, name):
    assert short_name(feature) == name


def test_only_rows_of_no_taxon_at_all_are_unclassified():
    assert all(map(is_unclassified, ["UNKNOWN", "-1", "Unassigned;__;__", "k__unclassified|p__"]))
    assert not any(map(is_unclassified, ["unknown Clostridia", "Blautia_unclassified", "NA"]))
