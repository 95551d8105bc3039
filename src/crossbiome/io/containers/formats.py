"""Recognising the kind of container that a file is, and finding the table in it."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from crossbiome.errors import InputError, choose
from crossbiome.io.containers import binary, qiime2
from crossbiome.io.containers.parts import KnownIds, frame_as_sheet, read_part
from crossbiome.io.containers.r_files import RFile
from crossbiome.io.containers.workbooks import worksheets
from crossbiome.io.files import InputFile, archive_members
from crossbiome.io.tables.dialects import Reading, read_text, with_dialect
from crossbiome.io.tables.frames import from_anndata, from_biom, from_frame, texts
from crossbiome.io.tables.layouts import layout_of
from crossbiome.io.tables.table import Table

_SIGNATURES = {
    "hdf5": rb"\x89HDF",
    "parquet": rb"PAR1",
    "xlsx": rb"\xd0\xcf\x11\xe0",
    "rds": rb"RD[XAB][23]\r?\n|X\n\0|B\n[\2\3]\0|A\r?\n[23]\r?\n\d{6}\r?\n",
    "json": rb"\{",
}
_OTHER_DATA = re.compile(
    rb"##fileformat=VCF|\x6c\x1b|@\S[^\n]*\n[ACGTN]{20}|>\S[^\n]*\n[ACGTN]{20}"
    rb"|[CU]\t\S+\t[^\t\n]+\t[\d|]+\t[\dA]+:\d"  # Kraken's verdict on each read
)


def _recognise(file: InputFile) -> tuple[str, dict[str, InputFile]]:
    """The kind of container that a file is and, if it is an archive, its members."""
    start = file.head(512).removeprefix(b"\xef\xbb\xbf").lstrip()
    if _OTHER_DATA.match(start):
        raise InputError(f"{file.name} holds reads, sequences or genotypes, not a table.")
    kind = next((kind for kind, magic in _SIGNATURES.items() if re.match(magic, start)), "text")
    if kind != "rds":  # which is unpacked whole before any of it is parsed
        file.check_expansion()
    members = archive_members(file)
    if members is None:
        return kind, {}
    if "xl/workbook.xml" in members or "xl/workbook.bin" in members or "mimetype" in members:
        return "xlsx", {}
    if qiime2.is_artifact(members):
        return "qiime2", members
    return "single" if len(members) == 1 else "archive", members


def unpack(file: InputFile) -> tuple[str, dict[str, InputFile]]:
    """The kind of container that a file is, and the parts in it that can be read as sheets."""
    kind, members = _recognise(file)
    if kind == "xlsx":
        return kind, {name: sheet.text for name, sheet in worksheets(file).items()}
    if kind == "rds":
        return kind, RFile(file).sheets()
    return kind, qiime2.data_files(members) if kind == "qiime2" else members


def _is_profile(frame: pd.DataFrame) -> bool:
    """Whether a frame has the headings of a profiler, whose tables the text readers know."""
    return bool(layout_of(texts([*filter(None, frame.index.names), *frame.columns[:40]])))


def read_object(source: Any, reading: Reading) -> Table:
    """A table that is already in memory."""
    if isinstance(source, pd.DataFrame):
        if _is_profile(source):
            return read_text(frame_as_sheet("the table", source), reading)
        return with_dialect(from_frame("the table", source, reading.named), [], reading)
    if hasattr(source, "obs_names") and hasattr(source, "layers"):
        return replace(from_anndata("the table", source, reading.sheet), format="AnnData")
    if hasattr(source, "matrix_data"):
        return from_biom("the table", source)
    raise InputError(
        "The table must be a path, a DataFrame, an AnnData or a biom table, not "
        f"{type(source).__name__}. Samples and features need their names."
    )


def read_file(
    file: InputFile, reading: Reading, known_ids: KnownIds | None = None
) -> Table | list[InputFile]:
    """A file's table, or the files of an archive that holds several."""
    kind, members = _recognise(file)
    if kind == "archive":
        return list(members.values())
    if kind == "single":
        (inner,) = members.values()
        if archive_members(inner) is not None and not inner.name.endswith((".xlsx", ".qza")):
            raise InputError(f"{file.name} holds another archive. Unpack it first.")
        return read_file(inner, reading, known_ids)
    if kind == "qiime2":
        return qiime2.read_artifact(file.name, members)
    if kind == "xlsx":
        sheets = worksheets(file)
        if len(sheets) == 1:  # which need not be measured first
            return sheets[choose(reading.sheet or min(sheets), sheets, "--sheet")].read(reading)
        parts = {name: sheet.part() for name, sheet in sheets.items()}
        table = read_part(file.name, parts, reading, known_ids)
        others = (sheet.text for sheet in sheets.values() if sheet.name != table.name)
        return replace(table, companions=tuple(others))
    if kind == "rds":
        return RFile(file).table(reading, known_ids)
    if kind == "hdf5":
        return binary.read_hdf5(file, reading.sheet)
    if kind == "json":
        return binary.read_biom_json(file)
    if kind == "parquet":
        frame = binary.read_parquet(file)
        if _is_profile(frame):
            return read_text(frame_as_sheet(file.name, frame), reading)
        table = from_frame(file.name, frame, reading.named)
        return replace(with_dialect(table, [], reading), format=kind)
    return read_text(file, reading)
