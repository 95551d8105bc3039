"""The text reports of taxonomic and functional profilers."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from crossbiome.data.errors import InputError, choose, counted
from crossbiome.data.lineage import RANKS, cut, is_lineage, lineage_text
from crossbiome.data.sample_ids import bare_id
from crossbiome.data.taxonomy import is_unclassified
from crossbiome.data.units import Units
from crossbiome.io.delimited import open_delimited, records, split
from crossbiome.io.files import InputFile
from crossbiome.io.headings import is_corner
from crossbiome.io.numbers import is_number
from crossbiome.io.table import Facts, Table

_KRAKEN_ROW = re.compile(
    r"\s*[\d.]+\t(\d+)\t\d+\t(?:\d+\t\d+\t)?([A-Z-]\d*)\t\s*(\d+)\t( *)(.*?)\s*"
)
_KRAKEN_DEPTH = {code: depth for depth, code in enumerate(["D", *"PCOFGS", "S1"])}
# NCBI has given these four several ranks over the years.
_DOMAIN_IDS = frozenset({"2", "2157", "2759", "10239"})
_DATABASE = re.compile(r"\bmpa_v\w+|gene database: *[\w.-]+")
_UNNAMED = re.compile(r"metaphlan\d?_analysis|unnamed sample|", re.IGNORECASE)


def first_lines(file: InputFile) -> tuple[list[str], str]:
    """The opening comments, and the line after them."""
    comments: list[str] = []
    for _, line in islice(records(file), 100):
        if not line.startswith("#"):
            return comments, line
        comments.append(line)
    return comments, ""


def recognise_report(file: InputFile) -> str | None:
    """The name of a format that `read_report` reads, from the file's first lines."""
    comments, line = first_lines(file)
    if _KRAKEN_ROW.fullmatch(line):
        return "kraken"
    cells = re.split(r'"?[\t,;]"?', line[:300].strip('"'))
    if "taxonomy_lvl" in cells:
        return "bracken"
    if "numUniqueReads" in cells:
        return "centrifuge"
    if [cell.casefold() for cell in cells[:3]] == ["label", "group", "numotus"]:
        return "mothur"
    if any(text.startswith(("#clade_name", "clade_name")) and "\trelative_abundance" in text
           for text in (*comments, line)):  # fmt: skip
        return "metaphlan"
    name, *rest = line.rstrip().split("\t")
    if len(rest) == 1 and is_number(rest[0].strip()):
        last = comments[-1] if comments else ""
        if "\t" in last:
            return "metaphlan" if last.startswith("#SampleID") else None
        if name and not is_corner(name):
            return "mpa" if is_lineage(name) or is_unclassified(name) else "list"
    return None


def read_report(file: InputFile, kind: str, label: str | None) -> Table:
    if kind == "mothur":
        return _read_mothur(file, label)
    if kind in ("metaphlan", "mpa", "list"):
        return _read_profile(file, kind)
    return {"kraken": _read_kraken, "bracken": _read_bracken, "centrifuge": _read_centrifuge}[kind](
        file
    )


def sample_of(name: str) -> str:
    """The sample that a per-sample file is named after."""
    return bare_id(Path(name).name)


def database_in(comments: Iterable[str]) -> str | None:
    found = _DATABASE.search("\n".join(comments))
    return found[0].replace("gene database:", "mOTUs") if found else None


def _floats(file: InputFile, names: list[str], cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        pairs = zip(names, cells, strict=True)
        name, cell = next((n, c) for n, c in pairs if "," in c or not is_number(c) or "%" in c)
        raise InputError(f"{file.name}, row {name!r}: {cell!r} is not a number.") from None


def _one_sample(
    file: InputFile, kind: str, names: list[str], cells: list[str], facts: Facts
) -> Table:
    return Table(
        file.name, kind, _floats(file, names, cells)[:, None], names, [sample_of(file.name)],
        facts, samples_in="columns", naming="file",
    )  # fmt: skip


def _read_profile(file: InputFile, kind: str) -> Table:
    """MetaPhlAn's profile of one sample, or names and values without a header."""
    comments, header, rows = [], ["clade_name", "relative_abundance"], []
    for number, line in records(file):
        if line.startswith(("#clade_name", "clade_name")):
            header = line.split("\t")
        elif line.startswith("#"):
            comments.append(line)
        elif len(cells := line.split("\t")) > header.index("relative_abundance"):
            rows.append(cells)
        else:
            raise InputError(f"{file.name}, line {number} has no abundance. Is the file cut short?")
    value = header.index("relative_abundance")
    table = _one_sample(
        file, kind, [row[0].strip() for row in rows], [row[value] for row in rows],
        {"taxid": [row[1] for row in rows]} if value > 1 else {},
    )  # fmt: skip
    if kind != "metaphlan":
        return table
    stated = "".join(c.split("\t")[1].strip() for c in comments if c.startswith("#SampleID\t"))
    if not _UNNAMED.fullmatch(stated):
        table = replace(table, columns=[stated], naming="table")
    percent = 1.05 < table.values.max(initial=100 * (not rows)) <= 101
    return replace(table, database=database_in(comments), units=Units.PERCENT if percent else None)


def _read_kraken(file: InputFile) -> Table:
    """The reads of each clade at a main rank. Indentation gives the lineage."""
    names, reads, lineages, taxids = [], [], [], []
    above: list[tuple[int, tuple[str, ...]]] = [(-1, ())]
    for number, line in records(file):
        row = _KRAKEN_ROW.fullmatch(line)
        if row is None:
            if line.startswith("#"):
                continue
            raise InputError(f"{file.name}, line {number} is no row of a Kraken report.")
        count, code, taxid, indent, name = row.groups()
        depth = 0 if taxid in _DOMAIN_IDS else _KRAKEN_DEPTH.get(code, -1)
        while above[-1][0] >= len(indent):
            above.pop()
        lineage = above[-1][1]
        if depth >= len(lineage):
            lineage = (*cut(lineage, depth - 1), name)
            above.append((len(indent), lineage))
        elif code != "U":
            continue
        names.append("unclassified" if code == "U" else name)
        reads.append(count)
        lineages.append(lineage_text(lineage))
        taxids.append(taxid)
    table = _one_sample(file, "kraken", names, reads, {"lineage": lineages, "taxid": taxids})
    return replace(table, units=Units.COUNTS, stacked=True)


def _columns(file: InputFile, needed: list[str]) -> Facts:
    text = open_delimited(file)
    rows = [text.cells(record) for record in text.body]
    for heading in needed:
        if heading not in text.header:
            raise InputError(f"{file.name} lacks the column {heading!r} that its format has.")
    return {heading: [row[place] for row in rows] for place, heading in enumerate(text.header)}


def _leaf(name: str, depth: int | None) -> str:
    return "" if depth is None else lineage_text((*[""] * depth, name))


def _read_bracken(file: InputFile) -> Table:
    """One sample, or the read columns of a combined table."""
    columns = _columns(file, ["name", "taxonomy_id", "taxonomy_lvl"])
    names = columns["name"]
    ranks = zip(names, columns["taxonomy_lvl"], strict=True)
    facts = {
        "lineage": [_leaf(name, _KRAKEN_DEPTH.get(code)) for name, code in ranks],
        "taxid": columns["taxonomy_id"],
    }
    if "new_est_reads" in columns:
        table = _one_sample(file, "bracken", names, columns["new_est_reads"], facts)
        return replace(table, units=Units.COUNTS)
    samples = [heading for heading in columns if heading.endswith("_num")]
    if not samples:
        raise InputError(f"{file.name} has no column of reads. Give --format table to read it.")
    return Table(
        file.name, "bracken", np.column_stack([_floats(file, names, columns[s]) for s in samples]),
        names, [sample_of(sample.removesuffix("_num")) for sample in samples], facts,
        samples_in="columns", naming="file", units=Units.COUNTS,
    )  # fmt: skip


def _read_centrifuge(file: InputFile) -> Table:
    """The species rows. The report has no tree, so other rows cannot be related to them."""
    columns = _columns(file, ["name", "taxID", "taxRank", "numReads"])
    names = columns["name"]
    facts = {
        "lineage": [_leaf(n, RANKS.index("species")) for n in names],
        "taxid": columns["taxID"],
    }
    table = _one_sample(file, "centrifuge", names, columns["numReads"], facts)
    table = table.take_rows(np.array([rank == "species" for rank in columns["taxRank"]], bool))
    return replace(table, units=Units.COUNTS).noting(
        "Centrifuge's numReads of the species rows are used. They count a read once for each of "
        "its matches; a centrifuge-kreport file does not."
    )


def _read_mothur(file: InputFile, label: str | None) -> Table:
    """One label of a shared file. Each has its own OTUs, so rows differ in length."""
    lines = records(file)
    heading = next(lines)[1]
    separator = next((mark for mark in "\t;" if mark in heading), ",")
    header = split(heading, separator)
    by_label: dict[str, list[tuple[int, str]]] = {}
    for record in lines:
        by_label.setdefault(record[1].partition(separator)[0].strip('" '), []).append(record)
    by_label.pop(header[0], None)
    if not by_label:
        raise InputError(f"{file.name} has a header, but no rows beneath it.")
    chosen = choose(label or next(iter(by_label)), by_label, "--sheet")
    samples = []
    rows: list[np.ndarray] = []
    for number, line in by_label[chosen]:
        cells = split(line.rstrip(separator), separator)
        width = len(rows[0]) if rows else len(cells) - 3
        if not 3 < len(cells) == width + 3 <= len(header) or cells[2] != str(width):
            raise InputError(f"{file.name}, line {number} does not hold numOtus values.")
        samples.append(cells[1])
        rows.append(
            _floats(file, [f"{cells[1]}, {otu}" for otu in header[3 : 3 + width]], cells[3:])
        )
    table = Table(
        file.name, "mothur", np.array(rows), samples, header[3 : 3 + len(rows[0])],
        samples_in="rows",
    )  # fmt: skip
    if label is None and len(by_label) > 1:
        return table.noting(
            f"{file.name} has {counted(len(by_label), 'label')}, and {chosen!r} is used. "
            f"Choose with --sheet from {', '.join(by_label)}."
        )
    return table


def name_unnamed(table: Table) -> Table:
    """mOTUs calls every sample 'unnamed sample' unless it is told a name."""
    if not all(map(_UNNAMED.fullmatch, table.columns)):
        return table
    stem = sample_of(table.name)
    if len(table.columns) == 1:
        return replace(table, columns=[stem], naming="file")
    numbered = [f"{stem}_{number}" for number in range(1, len(table.columns) + 1)]
    return replace(table, columns=numbered, naming="position").noting(
        f"The samples of {table.name} have no names, so they are numbered.", warning=True
    )
