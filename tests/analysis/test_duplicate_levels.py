"""Copies are found whatever level the analysis is at."""

import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome.data.levels import at_level
from crossbiome.data.merging import finest_together

PHYLA = [f"k__Bacteria|p__P{number % 3}" for number in range(90)]
SPECIES = [f"{phylum}|g__G{number}|s__G{number}_x" for number, phylum in enumerate(PHYLA)]


@pytest.fixture
def tables():
    shares = np.random.default_rng(0).dirichlet(np.full(90, 0.5), 60)
    shares[45] = shares[7]
    table = pd.DataFrame(shares, [f"s{number}" for number in range(60)], SPECIES)
    return table[:30], table[30:]


@pytest.mark.parametrize("stacked", [False, True])
def test_a_copy_in_another_cohort_is_found_at_phylum_level(tables, tmp_path, stacked):
    for name, table in zip("ab", tables, strict=True):
        phyla = table.T.groupby(PHYLA).sum().T
        (table.join(phyla) if stacked else table).to_csv(tmp_path / name)
    manifest = pd.DataFrame({"table": [tmp_path / "a", tmp_path / "b"], "cohort": ["a", "b"]})
    sheet = crossbiome.inspect(manifest=manifest, level="phylum", where="sample_id!=s0")
    assert sheet.features == 3
    assert [pair["samples"] for pair in sheet.duplicates] == [["s7", "s45"]]


def test_the_finest_values_of_two_tables_line_up(tables):
    first, second = tables
    parts = [at_level(crossbiome.load_dataset(t), "phylum") for t in (first, second.iloc[:, ::-1])]
    values = finest_together(parts).values.toarray()
    np.testing.assert_array_equal(values[7], values[45])


def test_a_copy_is_found_although_another_profiler_renamed_much(tables):
    first, second = tables
    renamed = second.rename(columns={name: f"{name}2" for name in SPECIES[:30]})
    table = pd.concat([first, renamed]).fillna(0)
    sheet = pd.DataFrame({"study": ["a"] * 30 + ["b"] * 30}, table.index)
    assert [p["samples"] for p in crossbiome.inspect(table, sheet).duplicates] == [["s7", "s45"]]
