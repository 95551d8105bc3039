"""The order of a table's rows and columns changes nothing that is read."""

import numpy as np
import pandas as pd
import pytest

from crossbiome.io.load import load_dataset
from tests.one_table import ACIDS, TAXA, clinical, counts, ranked


def tables(seed):
    """Each has its ids, if any, in a column like the others."""
    taxa, facts = counts(seed=seed), clinical(seed).assign(study=["A", "B"] * 15, age=range(30))
    shares = taxa.div(taxa.sum(axis=1), axis=0)
    lineages = [f"k__Bacteria;p__Firmicutes;g__{name}" for name in TAXA]
    acids = (counts(ACIDS, seed) / 7).astype(object).map(lambda value: value or "<LOD")
    acids.iloc[::7, 1], acids.iloc[2, 3] = np.nan, ">ULOQ"
    summed = taxa.assign(everything=taxa.sum(axis=1))
    summed.loc["Total"], summed.loc["Source: our laboratory"] = summed.sum(), np.nan
    in_rows = {
        "counts": facts.join(taxa),
        "shares": facts.join(shares.set_axis(list("abcdefghijkl"), axis=1)),
        "lineages": facts.join(taxa.set_axis(lineages, axis=1)).assign(Unassigned=5),
        "concentrations": facts[["study", "age", "clin.age", "Responder"]].join(acids),
        "totals and a footnote": summed,
    }
    otus = taxa.T.set_axis([f"OTU{number}" for number in range(12)]).rename_axis("OTU")
    return {name: table.reset_index() for name, table in in_rows.items()} | {
        "metadata in rows": facts.join(taxa).T.rename_axis("taxon").reset_index(),
        "ranks": ranked(seed),
        "ranks and ids": ranked(seed).assign(ASV=otus.index),
        "a column of lineages": otus.assign(taxonomy=lineages).reset_index(),
    }


def read(source):
    dataset = load_dataset(source)
    frames = dataset.table, dataset.metadata, dataset.taxonomy
    return dataset.units, [frame.sort_index().sort_index(axis=1) for frame in frames]


@pytest.mark.parametrize("name", tables(0))
@pytest.mark.parametrize("saved", [True, False], ids=["file", "frame"])
def test_shuffling_changes_nothing(tmp_path, name, saved):
    def source(table):
        table.to_csv(tmp_path / "t.csv", index=False)
        if saved:
            return tmp_path / "t.csv"
        return table.set_index("taxon") if "taxon" in table else table

    for seed in range(12):
        table = tables(seed)[name]
        units, expected = read(source(table))
        assert expected[0].shape == (30, 6 if name == "concentrations" else 12)
        random = np.random.default_rng(seed)
        shuffled = table.iloc[random.permutation(len(table)), random.permutation(table.shape[1])]
        found_units, found = read(source(shuffled))
        assert found_units == units
        for own, other in zip(found, expected, strict=True):
            pd.testing.assert_frame_equal(own, other, check_names=False, obj=f"seed {seed}")
