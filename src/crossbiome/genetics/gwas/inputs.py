"""Reading a scan's table and metadata, which may be PLINK's phenotype files or distances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, counted
from crossbiome.data.journal import Note
from crossbiome.genetics.gwas.distance_tables import given_distances, is_distance_matrix
from crossbiome.genetics.gwas.plink_tables import complete_rows, is_plink, read_plink
from crossbiome.io.delimited import Delimited, open_delimited
from crossbiome.io.files import InputFile, user_path
from crossbiome.io.formats import unpack
from crossbiome.io.inputs import is_path
from crossbiome.io.load import Source, load_dataset
from crossbiome.options import ReadOptions, pick

_AS_IT_STANDS = {"orientation": "rows", "units": "unbounded"}


def load_phenotypes(
    table: Source, metadata: Source, uses: Sequence[str], options: Mapping[str, Any]
) -> Dataset:
    """As `load_dataset`. ``uses`` are the metadata columns that the scan needs."""
    reading: dict[str, Any] = dict(pick(options, ReadOptions))
    text = None if "format" in reading else _text(table)
    files, notes, square = [], [], False
    incomplete: dict[str, str] = {}
    if text is not None and is_plink(text):
        files.append(read_plink(table))
        table, incomplete = complete_rows(files[-1].metadata, uses, options.get("features"))
        reading = _AS_IT_STANDS | {"metadata_columns": "none"} | reading
        if "units" not in options:
            notes.append(Note(f"{text.name} is tested as it stands. For counts, give --units."))
    elif text is not None and is_distance_matrix(text):
        reading, square = _AS_IT_STANDS | reading, True
    if (text := _text(metadata)) is not None and is_plink(text):
        files.append(read_plink(metadata, keep_family=True))
        metadata = files[-1].metadata.reset_index()
    dataset = load_dataset(table, metadata, **reading)
    if square and given_distances(dataset) is None:
        raise InputError(
            f"{table} begins like a distance matrix, but some samples have no column. Export the "
            "full matrix, with the same ids in its first row and its first column."
        )
    if incomplete:
        notes.append(Note(
            f"All features are tested in the same people, so a missing value leaves out "
            f"{counted(len(incomplete), 'sample')}. Choose complete ones with --features.", True,
        ))  # fmt: skip
    for read in files:
        dataset = read.recorded_in(dataset)
    return replace(dataset, notes=(*dataset.notes, *notes), left_out=dataset.left_out | incomplete)


def _text(source: Source) -> Delimited | None:
    """The start of a file of text. Of any other input, `load_dataset` says what is wrong."""
    try:
        if not is_path(source) or not user_path(source).is_file():
            return None
        file = InputFile.at(source)
        return open_delimited(file) if unpack(file)[0] == "text" else None
    except (InputError, OSError):
        return None
