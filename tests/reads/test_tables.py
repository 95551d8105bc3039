"""Real outputs of the profilers whose databases are too large to run here."""

import pytest

from crossbiome.reads.tables import bracken_counts, function_profile, metaphlan_profile


def rows(path):
    lines = path.read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith(("#", "name\t"))]


def test_bracken(shared):
    path = shared("formats/bracken/sample_output_species_abundance.txt")
    assert bracken_counts(path) == {row[1]: int(row[5]) for row in rows(path)}


@pytest.mark.parametrize("name", ["SRS014459-Stool_profile.tsv", "mpa3_all_unknown_profile.txt"])
def test_metaphlan(shared, name):
    path = shared(f"formats/metaphlan/{name}")
    species = {row[0]: float(row[2]) for row in rows(path) if row[0].count("|") == 6}
    profile = dict(metaphlan_profile(path))
    assert sum(profile.values()) == pytest.approx(100, abs=0.01)
    del profile["unclassified"]
    assert profile == species


def test_humann(shared):
    path = shared("formats/humann/demo_pathabundance.tsv")
    totals = {name: float(value) for name, value in rows(path) if "|" not in name}
    rest = totals.pop("UNMAPPED") + totals.pop("UNINTEGRATED")
    assert function_profile(path) == pytest.approx(totals | {"unclassified": rest})
