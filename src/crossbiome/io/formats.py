"""Recognising a table's format from its content, and handing it to the right reader."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from crossbiome.data.errors import InputError, choose, listing
from crossbiome.data.lineage import is_lineage
from crossbiome.data.taxonomy import is_sequence_variant
from crossbiome.data.units import Units, whole_rows
from crossbiome.io import binary
from crossbiome.io.delimited import Delimited, open_delimited
from crossbiome.io.files import InputFile, archive_members
from crossbiome.io.frames import from_anndata, from_biom, from_frame, texts
from crossbiome.io.headings import is_corner, is_feature, names_ids, names_samples
from crossbiome.io.long import long_columns, read_long
from crossbiome.io.numbers import is_number, is_text
from crossbiome.io.plain import read_plain
from crossbiome.io.profilers import database_in, name_unnamed, read_report
from crossbiome.io.reports import open_report
from crossbiome.io.table import NotATable, Table

FORMATS = (
    "table", "metaphlan", "mpa", "humann", "motus", "kraken", "bracken", "centrifuge", "mothur",
    "lefse", "dada2", "biom", "qiime2", "h5ad", "parquet", "rds", "xlsx",
)  # fmt: skip
_SIGNATURES = {
    b"\x89HDF": "hdf5", b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "xlsx", b"X\n\0": "rds",
    b"RDX": "rds", b"{": "json",
}  # fmt: skip
_OTHER_DATA = re.compile(
    rb"##fileformat=VCF|\x6c\x1b|@\S[^\n]*\n[ACGTN]{20}|>\S[^\n]*\n[ACGTN]{20}"
    rb"|[CU]\t\S+\t[^\t\n]+\t[\d|]+\t[\dA]+:\d"  # Kraken's verdict on each read
)
_HUMANN_CORNER = re.compile(r"# ?(pathway|gene family)", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. ``named`` are headings of metadata, in lower case."""

    format: str | None = None
    sheet: str | None = None
    mark: str | None = None
    named: Collection[str] = ()
    files: str = "*"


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
            table = _read_text(binary.frame_as_sheet("the table", source), reading)
            return replace(table, format="DataFrame")
        return _with_dialect(from_frame("the table", source, reading.named), [], reading)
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
        return replace(_with_dialect(table, [], reading), format=kind)
    return _read_text(file, reading)


def _read_text(file: InputFile, reading: Reading) -> Table:
    report = None if reading.format in ("table", "lefse") else open_report(file)
    strict = reading.format in ("kraken", "bracken", "centrifuge", "mothur")
    if strict and not (report and report.kind.startswith(str(reading.format))):
        raise InputError(f"{file.name} is not laid out as --format {reading.format} is.")
    if report is not None:
        return read_report(report, reading.sheet, reading.mark)
    text = open_delimited(file)
    if reading.format is None and (places := long_columns(text)):
        return read_long(text, places, reading.mark)
    return _with_dialect(read_plain(text, reading.named, reading.mark), text.comments, reading)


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
    table = _read_text(sheets[chosen], replace(reading, sheet=None, mark=reading.mark or "."))
    return replace(
        table,
        format=kind if table.format == "table" or kind == "xlsx" else table.format,
        companions=tuple(sheet for name, sheet in sheets.items() if name != chosen),
    )


def _with_dialect(table: Table, comments: list[str], reading: Reading) -> Table:
    """Recognise the program behind a plain table, which settles where its samples are."""
    markers, corner, rows = "\n".join(comments), table.corner, table.rows[:200]
    lineages = 2 * sum(map(is_lineage, rows)) > len(rows) and any("|" in row for row in rows)
    has_ids = not corner or is_corner(corner)
    classes = not has_ids and 2 * len(set(table.columns)) <= len(table.columns)
    prefixed = lineages and any(row.startswith("k__") for row in rows) and not table.column_facts
    found = reading.format
    if found is None:
        if classes and (lineages or table.column_facts or any(map(is_feature, rows))):
            found = "lefse"
        elif corner == "#Classification":
            found = "mpa"
        elif "#mpa_v" in markers or corner.lstrip("#") == "clade_name" or prefixed:
            found = "metaphlan"
        elif _HUMANN_CORNER.match(corner):
            found = "humann"
        elif "motus version" in markers.casefold() or corner == "#consensus_taxonomy":
            found = "motus"
        elif "from biom file" in markers or corner == "#OTU ID":
            found = "biom"
        elif is_sequence_variant(table.columns[0]) and not table.columns[0].strip("ACGTNacgtn"):
            return replace(table, format="dada2", samples_in="rows")
    if found not in ("metaphlan", "mpa", "humann", "motus", "lefse", "biom"):
        return table
    if found == "biom" and any(map(is_feature, table.columns[:5])):
        return table  # `biom convert` keeps its corner when the table was transposed
    table = replace(table, samples_in="columns", database=database_in(comments))
    if found == "lefse" and not has_ids:
        table = _lefse_samples(table)
    if (
        found == "metaphlan"
        and 1.05 < table.values.max() <= 101
        and not whole_rows(table.values).all()
    ):
        table = replace(table, units=Units.PERCENT)
    if found == "humann" and table.values.max() > 1.05:
        table = replace(table, units=Units.AMOUNTS)
    return replace(name_unnamed(table), format="biom-classic" if found == "biom" else found)


def _lefse_samples(table: Table) -> Table:
    """LEfSe's first row holds each sample's class, and no row need hold its id."""
    facts = {table.corner: table.columns} | table.column_facts
    ids = next(
        (
            heading
            for heading, cells in facts.items()
            if (names_samples(heading) or names_ids(heading)) and len(set(cells)) == len(cells)
        ),
        None,
    )
    if ids is not None:
        return replace(table, columns=facts.pop(ids), column_facts=facts)
    numbered = [f"sample_{number}" for number in range(1, len(table.columns) + 1)]
    return replace(table, columns=numbered, column_facts=facts, naming="position")
