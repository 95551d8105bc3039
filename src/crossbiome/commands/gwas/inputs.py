"""Reading a scan's table and metadata, which may be PLINK's phenotype files or distances."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crossbiome.commands.gwas.distance_tables import given_distances, is_distance_matrix
from crossbiome.commands.gwas.plink_tables import (
    complete_rows,
    is_plink,
    phenotypes_among,
    read_plink,
)
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import ReadAs, record_reading
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.containers.formats import unpack
from crossbiome.io.delimited import Delimited, open_delimited
from crossbiome.io.files import InputFile, user_path
from crossbiome.io.inputs import is_path
from crossbiome.io.load import load_dataset
from crossbiome.old_options import ReadOptions, pick, split_list
from crossbiome.options.declaring import Source

_AS_IT_STANDS: dict[str, Any] = {"orientation": "rows", "units": "unbounded"}


def load_phenotypes(table: Source, metadata: Source, options: Mapping[str, Any]) -> Dataset:
    """As `load_dataset`. A PLINK file's features are metadata too, to serve as covariates."""
    reading: dict[str, Any] = dict(pick(options, ReadOptions))
    text = None if "format" in reading else _text(table)
    sheets = []
    if (sheet := _text(metadata)) is not None and is_plink(sheet):
        sheets.append(read_plink(metadata, keep_family=True))
        metadata = sheets[0].metadata.reset_index()
    if text is not None and is_plink(text):
        dataset = _load_plink(table, text.name, metadata, reading, options.get("features"))
    elif text is not None and is_distance_matrix(text):
        dataset = load_dataset(table, metadata, **_AS_IT_STANDS | reading)
        if given_distances(dataset) is None:
            raise InputError(
                f"{table} begins like a distance matrix, but some samples have no column. Export "
                "the full matrix, with the same ids in its first row and its first column."
            )
    else:
        dataset = load_dataset(table, metadata, **reading)
    return sheets[0].recorded_in(dataset) if sheets else dataset


def _load_plink(
    table: Source,
    name: str,
    metadata: Source,
    reading: dict[str, Any],
    features: list[str] | str | None,
) -> Dataset:
    read = read_plink(table)
    named = [*split_list(reading.get("metadata_columns")), *split_list(reading.get("depth"))]
    values = phenotypes_among(read.metadata, named)
    facts = read.metadata.columns.drop(values.columns).tolist()
    frame, incomplete = complete_rows(read.metadata, values, features)
    settled: dict[str, Any] = _AS_IT_STANDS | reading | {"metadata_columns": ["none", *facts]}
    dataset = read.recorded_in(load_dataset(frame, metadata, **settled))
    cells = read.metadata.drop(columns=dataset.metadata.columns, errors="ignore")
    dataset = replace(
        dataset, metadata=dataset.metadata.join(cells), left_out=dataset.left_out | incomplete
    )
    read_as = f"PLINK phenotypes: {listing(values.columns, 5)} in {counted(len(values), 'sample')}"
    if facts:
        read_as += f"; metadata: {listing(facts, 5)}"
    record_reading(ReadAs("table", name, read_as, "-9, NA"))
    if "units" not in reading:
        dataset = dataset.noting(f"{name} is tested as it stands. For counts, give --units.")
    if incomplete:
        text = (
            "All features are tested in the same people, so a missing value leaves out "
            f"{counted(len(incomplete), 'sample')}. Choose complete ones with --features."
        )
        dataset = dataset.noting(text, warning=True)
    return dataset


def _text(source: Source) -> Delimited | None:
    """The start of a file of text. Of any other input, `load_dataset` says what is wrong."""
    try:
        if not is_path(source) or not user_path(source).is_file():
            return None
        file = InputFile.at(source)
        return open_delimited(file) if unpack(file)[0] == "text" else None
    except (InputError, OSError):
        return None
