"""Recognising the program that wrote a text table, and handing it to the right reader."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crossbiome.data.lineage import RANKS, is_lineage
from crossbiome.data.sample_ids import sample_names
from crossbiome.data.taxonomy import is_sequence_variant
from crossbiome.data.units import Units, whole_rows
from crossbiome.errors import InputError
from crossbiome.io.delimited import open_delimited
from crossbiome.io.files import InputFile
from crossbiome.io.headings import is_corner, is_feature, names_ids, names_samples
from crossbiome.io.tables.layouts import LAYOUTS, as_layout, layout_of, read_layout
from crossbiome.io.tables.long import long_columns, read_long
from crossbiome.io.tables.plain import read_plain
from crossbiome.io.tables.profilers import database_in, name_unnamed, read_report
from crossbiome.io.tables.reports import open_report
from crossbiome.io.tables.table import FileTable, all_distinct

_HUMANN_CORNER = re.compile(r"# ?(pathway|gene family|reaction)", re.IGNORECASE)
_MOTUS_MARKER = re.compile(r"motus version|\bmin_mgcs=", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. ``named`` are headings of metadata, in lower case."""

    format: str | None = None
    sheet: str | None = None
    mark: str | None = None
    named: Collection[str] = ()
    files: str = "*"


def read_text(file: InputFile, reading: Reading) -> FileTable:
    report = None if reading.format in ("table", "lefse") else open_report(file)
    strict = reading.format in ("kraken", "bracken", "centrifuge", "mothur")
    if strict and not (report and report.kind.startswith(str(reading.format))):
        raise InputError(f"{file.name} is not laid out as --format {reading.format} is.")
    if report is not None:
        return read_report(report, reading.sheet, reading.mark)
    text = open_delimited(file)
    layout = LAYOUTS.get(reading.format) if reading.format else layout_of(text.header)
    if layout is not None and "clade_name" not in text.header:
        return read_layout(text, layout, reading.sheet, reading.named, reading.mark)
    if reading.format is None and (places := long_columns(text)):
        return read_long(text, places, reading.mark)
    return with_dialect(read_plain(text, reading.named, reading.mark), text.comments, reading)


def with_dialect(table: FileTable, comments: list[str], reading: Reading) -> FileTable:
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
        elif _is_split_emu(table):
            return as_layout(table, LAYOUTS["emu"])
        elif corner == "clade_name" and not markers and any(r[:3] == "d__" for r in rows):
            found = "sylph"
        elif "#mpa_v" in markers or corner.lstrip("#") == "clade_name" or prefixed:
            found = "metaphlan"
        elif _HUMANN_CORNER.match(corner):
            found = "humann"
        elif _MOTUS_MARKER.search(markers) or corner in ("#consensus_taxonomy", "mOTU"):
            found = "motus"
        elif "from biom file" in markers or corner == "#OTU ID":
            found = "biom"
        elif is_sequence_variant(table.columns[0]) and not table.columns[0].strip("ACGTNacgtn"):
            return replace(table, format="dada2", samples_in="rows")
    if found not in ("metaphlan", "mpa", "humann", "motus", "lefse", "biom", "sylph"):
        return table
    if found == "biom" and any(map(is_feature, table.columns[:5])):
        return table  # `biom convert` keeps its corner when the table was transposed
    table = replace(table, samples_in="columns", database=database_in(comments))
    if found == "lefse" and not has_ids:
        table = _lefse_samples(table)
    in_percent = found in ("metaphlan", "sylph") and 1.05 < table.values.max() <= 101
    if in_percent and not whole_rows(table.values).all():
        table = replace(table, units=Units.PERCENT)
    if found == "sylph":
        table = replace(table, columns=sample_names(table.columns), naming="file")
    if found == "humann" and table.values.max() > 1.05:
        table = replace(table, units=Units.AMOUNTS)
    return replace(name_unnamed(table), format="biom-classic" if found == "biom" else found)


def _is_split_emu(table: FileTable) -> bool:
    """Emu's --split-tables has one rank, and last the unassigned reads in a row without a name."""
    if table.corner not in RANKS or table.row_facts or not isinstance(table.values, np.ndarray):
        return False
    if Path(table.name).name.startswith("emu-combined"):
        return True
    last = np.nan_to_num(table.values[-1])
    return not table.rows[-1] and bool((last < 0.98 * np.nansum(table.values[:-1], axis=0)).all())


def _lefse_samples(table: FileTable) -> FileTable:
    """LEfSe's first row holds each sample's class, and no row need hold its id."""
    facts = {table.corner: table.columns} | table.column_facts
    for heading, cells in facts.items():
        if (names_samples(heading) or names_ids(heading)) and all_distinct(cells):
            return replace(table, columns=facts.pop(heading), column_facts=facts)
    numbered = [f"sample_{number}" for number in range(1, len(table.columns) + 1)]
    return replace(table, columns=numbered, column_facts=facts, naming="position")
