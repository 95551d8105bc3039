"""From files, or objects in memory, to a Dataset."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.columns import with_types
from crossbiome.data.dataset import Dataset
from crossbiome.data.exclusion import Exclusion
from crossbiome.data.levels import at_level, check_level, levels_of
from crossbiome.data.taxonomy import describe_features, text_of
from crossbiome.data.units import Units
from crossbiome.errors import InputError
from crossbiome.io.inputs import Inputs, is_path
from crossbiome.io.sheets.manifest import merge_entries, read_manifest
from crossbiome.io.sheets.sample_sheets import sheet_metadata
from crossbiome.io.sheets.sheet import find_ids, read_sheets
from crossbiome.io.tables.annotations import taxonomy_facts
from crossbiome.io.tables.table import NotATable
from crossbiome.io.tables.table_loader import TableLoader
from crossbiome.options.declaring import Source, takes
from crossbiome.options.studies import ReadOptions, TableInputs


@dataclass(frozen=True, kw_only=True)
class DatasetOptions(TableInputs, ReadOptions):
    like: Any = None
    """The taxonomy frame of a stored model. Its feature names settle the orientation, and the
    table is read at its level if the table offers that level and ``level`` is not given."""


@takes(DatasetOptions)
def load_dataset(options: DatasetOptions) -> Dataset:
    """Read a feature table and its sample sheet, and join them by sample id.

    A table is a file in any supported format, a folder of profiles, a DataFrame, an AnnData, a
    biom table or a Dataset.

    Examples
    --------
    >>> crossbiome.load_dataset("abundance.tsv", "metadata.tsv").units
    <Units.COUNTS: 'counts'>
    """
    return read_dataset(options.table, options.metadata, options, like=options.like)


def read_dataset(
    table: Source, metadata: Source, options: ReadOptions, *, like: pd.DataFrame | None = None
) -> Dataset:
    """`load_dataset`, for options that have been checked."""
    inputs = Inputs()
    exclusion = Exclusion(list(options.exclude), like)
    if options.manifest is None:
        if table is None:
            raise InputError("Give a feature table, or a list of several with --manifest.")
        dataset = TableLoader(options, like, inputs, exclusion).run(table, metadata)
    elif table is not None or metadata is not None:
        raise InputError("Give either --manifest, or a table and its metadata, but not both.")
    else:
        dataset = _load_manifest(options, like, inputs, exclusion)
    typed = with_types(dataset.metadata, list(options.categorical), list(options.numeric))
    dataset = replace(exclusion.finish(dataset), metadata=typed)
    return dataset.recording(inputs=dataset.provenance.get("inputs", {}) | inputs.digests)


def load_any(table: Source, metadata: Source, options: ReadOptions) -> Dataset:
    """`load_dataset`, but a lone sample sheet or taxonomy file is described instead of refused.

    The first gives a Dataset without features, and the second one without samples.
    """
    try:
        return read_dataset(table, metadata, options)
    except NotATable:
        if metadata is not None or not is_path(table) or Path(table).is_dir():
            raise
    inputs = Inputs()
    sheet = read_sheets(inputs.open(table), "the metadata")[0]
    listed = taxonomy_facts(sheet)
    if listed is not None and "lineage" in listed[1]:
        kind, samples = "taxonomy", pd.DataFrame(index=pd.Index([], dtype=object))
        taxonomy = describe_features(listed[0], listed[1]["lineage"])
    else:
        heading, _ = find_ids(sheet, [], options.id_column)
        kind, samples, taxonomy = (
            "metadata",
            sheet_metadata(sheet, heading, None),
            describe_features([]),
        )
    provenance = dict.fromkeys(("orientation", "level", "database"))
    return Dataset(
        np.zeros((len(samples), len(taxonomy))), samples, taxonomy, Units.UNBOUNDED,
        provenance={"format": kind, **provenance, "inputs": inputs.digests},
    )  # fmt: skip


def _load_manifest(
    options: ReadOptions, like: pd.DataFrame | None, inputs: Inputs, exclusion: Exclusion
) -> Dataset:
    entries = read_manifest(options.manifest, inputs)
    blocks = len({entry.block for entry in entries}) > 1
    datasets, lacking = [], []
    read: dict[str, Dataset] = {}  # one table may be listed for every cohort
    for entry in entries:
        own = options.values(ReadOptions) | entry.options
        # One --level for several kinds of feature means those that have it.
        level = own.pop("level", None) if blocks and "level" not in entry.options else None
        block_like = like
        if like is not None and entry.block and entry.block in text_of(like, "block"):
            block_like = like[like["block"] == entry.block].drop(columns="block")
        load = TableLoader(
            ReadOptions(**own), block_like, inputs, exclusion, level and check_level(level)
        )
        if (key := repr(replace(entry, cohort=""))) not in read:
            read[key] = load.run(entry.table, entry.metadata)
        datasets.append(read[key])
        lacking.append(bool(level) and load.preferred not in levels_of(datasets[-1]))
    if all(lacking):
        at_level(datasets[0], str(options.level))  # says why the level is not there
    return merge_entries(entries, datasets)
