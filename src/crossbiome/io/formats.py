"""Recognising the kind of container that a file is, and finding the table in it."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from crossbiome.data.errors import InputError, choose, listing
from crossbiome.io import binary
from crossbiome.io.delimited import Delimited, open_delimited
from crossbiome.io.dialects import Reading, read_text, with_dialect
from crossbiome.io.files import InputFile, archive_members
from crossbiome.io.frames import from_anndata, from_biom, from_frame, texts
from crossbiome.io.numbers import is_number, is_text
from crossbiome.io.table import NotATable, Table

_SIGNATURES = {
    b"\x89HDF": "hdf5", b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "xlsx", b"X\n\0": "rds",
    b"RDX": "rds", b"{": "json",
}  # fmt: skip
_OTHER_DATA = re.compile(
    rb"##fileformat=VCF|\x6c\x1b|@\S[^\n]*\n[ACGTN]{20}|>\S[^\n]*\n[ACGTN]{20}"
    rb"|[CU]\t\S+\t[^\t\n]+\t[\d|]+\t[\dA]+:\d"  # Kraken's verdict on each read
)


def unpack(file: InputFile) -> tuple[str, dict[str, InputFile]]:
    """The kind of container that a file is, and the parts in it that can be read on their own."""
    file.check_expansion()
    start = file.head(512).removeprefix(b"\xef\xbb\xbf").lstrip()
    if _OTHER_DATA.match(start):
        raise InputError(f"{file.name} holds reads, sequences or genotypes, not a table.")
    kind = next((kind for magic, kind in _SIGNATURES.items() if start.startswith(magic)), "text")
    members = archive_members(file)
    if members is not None:
        if "xl/workbook.xml" in members or "xl/workbook.bin" in members or "mimetype" in members:
            kind = "xlsx"
        elif any(re.fullmatch(r"[^/]+/VERSION", path) for path in members):
            return "qiime2", {p: f for p, f in members.items() if re.match(r"[^/]+/data/", p)}
        elif len(members) == 1:
            return "single", members
        else:
            return "archive", members
    if kind == "xlsx":
        return kind, binary.workbook_sheets(file)
    return kind, binary.r_objects(file) if kind == "rds" else {}


def read_object(source: Any, reading: Reading) -> Table:
    """A table that is already in memory."""
    if isinstance(source, pd.DataFrame):
        if source.size and all(map(is_text, texts(source.iloc[0]))):  # metadata in the first rows
            table = read_text(binary.frame_as_sheet("the table", source), reading)
            return replace(table, format="DataFrame")
        return with_dialect(from_frame("the table", source, reading.named), [], reading)
    if hasattr(source, "obs_names") and hasattr(source, "layers"):
        return replace(from_anndata("the table", source, reading.sheet), format="AnnData")
    if hasattr(source, "matrix_data"):
        return from_biom("the table", source)
    raise InputError(
        "The table must be a path, a DataFrame, an AnnData or a biom table, not "
        f"{type(source).__name__}. Samples and features need their names."
    )


def read_file(file: InputFile, reading: Reading) -> Table | list[InputFile]:
    """A file's table, or the files of an archive that holds several."""
    kind, parts = unpack(file)
    if kind == "archive":
        return list(parts.values())
    if kind == "single":
        (inner,) = parts.values()
        if archive_members(inner) is not None and not inner.name.endswith((".xlsx", ".qza")):
            raise InputError(f"{file.name} holds another archive. Unpack it first.")
        return read_file(inner, reading)
    if kind == "qiime2":
        tables = [part for path, part in parts.items() if path.endswith(".biom")]
        if not tables:
            raise NotATable(
                f"{file.name} is a QIIME 2 artifact, but no FeatureTable. A taxonomy goes with "
                "--taxonomy."
            )
        return replace(binary.read_hdf5(tables[0], None), name=file.name, format=kind)
    if kind in ("xlsx", "rds"):
        return _read_sheet(file, kind, parts, reading)
    if kind == "hdf5":
        return binary.read_hdf5(file, reading.sheet)
    if kind == "json":
        return binary.read_biom_json(file)
    if kind == "parquet":
        table = from_frame(file.name, binary.read_parquet(file), reading.named)
        return replace(with_dialect(table, [], reading), format=kind)
    return read_text(file, reading)


def _count_numbers(file: InputFile) -> tuple[float, float]:
    """Roughly how many numbers a sheet holds, and their share of its cells beside the ids."""
    try:
        text: Delimited = open_delimited(file)
    except InputError:
        return 0, 0
    cells = [cell for row in text.probe for cell in row[1:] if cell]
    numbers = sum(map(is_number, cells))
    rows = sum(1 for _ in file.lines())
    return numbers * rows / max(1, len(text.probe)), numbers / max(1, len(cells))


def _read_sheet(
    file: InputFile, kind: str, sheets: dict[str, InputFile], reading: Reading
) -> Table:
    if not sheets:
        raise InputError(f"{file.name} is empty.")
    if reading.sheet is not None or len(sheets) == 1:
        chosen = choose(reading.sheet or next(iter(sheets)), sheets, "--sheet")
    else:
        counts = {name: _count_numbers(sheet) for name, sheet in sheets.items()}
        pure = [name for name in sheets if counts[name][1] > 0.95]
        chosen, runner_up, *_ = sorted(sheets, key=counts.__getitem__, reverse=True)
        if pure != [chosen] and (len(pure) > 1 or counts[chosen][0] < 2 * counts[runner_up][0]):
            raise InputError(
                f"{file.name} has the sheets {listing(sheets)}. Name the one that holds the "
                "feature table with --sheet."
            )
    table = read_text(sheets[chosen], replace(reading, sheet=None, mark=reading.mark or "."))
    return replace(
        table,
        format=kind if table.format == "table" or kind == "xlsx" else table.format,
        companions=tuple(sheet for name, sheet in sheets.items() if name != chosen),
    )
