"""The text reports of taxonomic and functional profilers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossbiome.data.lineage import (
    DOMAINS,
    NO_RANK,
    RANK_NAMES,
    SPECIES,
    cut,
    leaf_text,
    lineage_text,
    parse_lineage,
    taxon_depth,
)
from crossbiome.data.sample_ids import bare_id
from crossbiome.data.units import Units
from crossbiome.errors import InputError, choose, counted
from crossbiome.io.delimited import no_rows, reach, split
from crossbiome.io.headings import letters
from crossbiome.io.numbers import is_number, read_numbers, whole_text
from crossbiome.io.tables.reports import Report
from crossbiome.io.tables.table import Facts, FileTable

# Kraken writes letters and KrakenUniq words.
_DEPTH = {code: depth for depth, code in enumerate(["d", *"pcofgs", "s1"])} | {
    word: depth for word in (*RANK_NAMES, "subspecies") if (depth := taxon_depth(word)) is not None
}
# NCBI has given these four several ranks over the years.
_DOMAINS = {"2": "Bacteria", "2157": "Archaea", "2759": "Eukaryota", "10239": "Viruses"}
_BLANK_RANKS = (
    "Kraken 2 left the rank codes of its top three levels blank, as Debian's 2.1.2 does, and some "
    "cannot be told from the rows around them. Those taxa are no features. Fill in their codes, or "
    "count the reads with crossbiome profile, which takes ranks from the database."
)
_DATABASE = re.compile(r"\bmpa_v\w+|(?:gene database:|database_version=) *[\w.-]+")
_UNNAMED = re.compile(r"metaphlan\d?[_ ]analysis|unnamed sample|", re.IGNORECASE)


def read_report(report: Report, label: str | None, mark: str | None) -> FileTable:
    if report.kind == "mothur":
        return _read_mothur(report, label)
    if report.kind in ("metaphlan", "sylph", "mpa", "list"):
        return _read_profile(report, mark)
    if report.kind == "bracken":
        return _read_bracken(report)
    return _read_centrifuge(report) if report.kind == "centrifuge" else _read_kraken(report)


def sample_of(name: str) -> str:
    """The sample that a per-sample file is named after."""
    return bare_id(Path(name).name)


def database_in(comments: Iterable[str]) -> str | None:
    found = _DATABASE.search("\n".join(comments))
    return re.sub(r".*[:=] *", "mOTUs ", found[0]) if found else None


def _profiles(
    report: Report, names: list[str], values: list[np.ndarray], facts: Facts
) -> FileTable:
    """``values`` has an array for each sample. The sample is named after the file."""
    table = FileTable(
        report.name, report.kind, np.column_stack(values), names, [sample_of(report.name)]
    )
    return replace(table, row_facts=facts, samples_in="columns", naming="file")


def _counts(
    report: Report, names: list[str], cells: Iterable[list[str]], facts: Facts, samples: list[str]
) -> FileTable:
    """``samples`` is empty unless the report combines several."""
    values = [read_numbers(report.name, names, column, None, "counts") for column in cells]
    table = _profiles(report, names, values, facts)
    return replace(table, columns=samples or table.columns, units=Units.COUNTS)


def _columns(report: Report, headings: list[str]) -> list[list[str]]:
    """The cells under some headings, the first of which names the rows."""
    places = [report.place(heading) for heading in headings]
    rows = [cells for _, cells in report.rows(max(places) + 1, places[0])]
    return [[cells[place] for cells in rows] for place in places]


def _read_profile(report: Report, mark: str | None) -> FileTable:
    """MetaPhlAn's or sylph-tax's profile of one sample, or names and values without a header."""
    report = replace(report, header=report.header or ["clade_name", "relative_abundance"])
    ids = [heading for heading in report.header if letters(heading).endswith("taxid")][:1]
    names, cells, *taxids = _columns(report, ["clade_name", "relative_abundance", *ids])
    metaphlan = report.kind in ("metaphlan", "sylph")
    values = read_numbers(report.name, names, cells, mark, "shares" if metaphlan else None)
    table = _profiles(report, names, [values], {"taxid": taxids[0]} if ids else {})
    if not metaphlan:
        return table
    for heading, stated, *_ in ([*split(line, report.separator), ""] for line in report.comments):
        if heading == "#SampleID" and not _UNNAMED.fullmatch(stated):
            table = replace(table, columns=[stated], naming="table")
            if report.kind == "sylph":  # it states the file of reads
                table = replace(table, columns=[sample_of(stated)], naming="file")
    percent = 1.05 < values.max(initial=100 * (not names)) <= 101
    return replace(
        table, database=database_in(report.comments), units=Units.PERCENT if percent else None
    )


def _read_kraken(report: Report) -> FileTable:
    """The reads of each clade at a main rank. Indentation gives the lineage."""
    samples, places = _kraken_samples(report)
    clades, rows = [], []
    if report.places:
        places = [report.places[0]]
    for (number, line), cells in report.rows(reach(report.header) or 6, -1):
        code, taxid, name = cells[-3:] if cells[-1] else cells[: max(6, reach(cells))][-3:]
        if report.places:
            code, taxid, name = (cells[place] for place in report.places[1:])
        elif report.kind == "krakenuniq":
            code, taxid = taxid, code
        if not (taxid.isdigit() or is_number(taxid)):
            raise InputError(f"{report.name}, line {number} is no row of a Kraken report.")
        taxid, before = whole_text(taxid), line[: line.rfind(name)]
        depth = 0 if _DOMAINS.get(taxid) == name else _DEPTH.get(code.casefold(), NO_RANK)
        blank = not code and depth == NO_RANK and taxid not in ("0", "1")
        indent = len(before) - len(before.rstrip(" "))
        clades.append(_Clade(indent, code, name, None if blank else depth))
        rows.append((taxid, [cells[place] for place in places]))
    depths = _restored_depths(clades)
    names, reads, lineages, taxids, paths = [], [], [], [], []
    # An ancestor's indent and lineage, and the names and ids of the lesser ranks above it.
    above: list[tuple[int, tuple[str, ...], str]] = [(-1, (), "")]
    for (indent, _, name, _), known, (taxid, counts) in zip(clades, depths, rows, strict=True):
        while above[-1][0] >= indent:
            above.pop()
        _, lineage, path = above[-1]
        if known is not None and known >= len(lineage):
            lineage = (*cut(lineage, known - 1), name)
            above.append((indent, lineage, path))
        elif taxid != "0":
            above.append((indent, lineage, f"{path};{name};{taxid}"))
            continue
        names.append("unclassified" if taxid == "0" else name)
        reads.append(counts)
        lineages.append(lineage_text(lineage))
        taxids.append(taxid)
        paths.append(path)
    columns = ([row[sample] for row in reads] for sample in range(len(places)))
    facts = {"lineage": lineages, "taxid": taxids, "path": paths}
    table = _counts(report, names, columns, facts, samples)
    if None in depths:
        if not any(lineages):
            raise InputError(f"{report.name}: {_BLANK_RANKS}")
        table = table.noting(_BLANK_RANKS, warning=True)
    return replace(table, format="kraken", stacked=True)


_LETTERS = {letter: depth for depth, letter in enumerate("DPCOFGS")} | {"K": NO_RANK}


class _Clade(NamedTuple):
    """``depth`` is a position in `RANKS`, `NO_RANK`, or None where the code is empty."""

    indent: int
    code: str
    name: str
    depth: int | None


def _restored_depths(clades: Sequence[_Clade]) -> list[int | None]:
    """Each row's depth. It stays None where several ranks would fit.

    In the top three levels, Debian's Kraken 2.1.2 drops the code's letter and keeps the number of
    steps from the nearest main rank. So an empty code is some main rank, and the rows around it
    often tell which.
    """
    depths = [_by_name(clade.name) if clade.depth is None else clade.depth for clade in clades]
    if None not in depths:
        return depths
    ancestors = _ancestors(clades)
    deepest = [SPECIES] * len(clades)
    for row in reversed(range(len(clades))):
        code, above, depth = clades[row].code, ancestors[row], depths[row]
        steps = int(code[1:]) if code[1:].isdigit() else 0
        if 0 < steps <= len(above) and depths[above[-steps]] is None:  # F1 is a family's child
            depths[above[-steps]] = _LETTERS.get(code[0])
        if depth != NO_RANK:
            for ancestor in above:
                bound = deepest[row] if depth is None else depth
                deepest[ancestor] = min(deepest[ancestor], bound - 1)
    for row, above in enumerate(ancestors):
        highest = 1 + max(
            (depth for a in above if (depth := depths[a]) is not None), default=NO_RANK
        )
        if depths[row] is None and deepest[row] <= highest:
            depths[row] = highest if deepest[row] == highest else NO_RANK  # a kingdom, like Fungi
    return depths


def _by_name(name: str) -> int | None:
    if name in DOMAINS:
        return 0
    return len(parse_lineage(name)) - 1 if name[1:3] == "__" else None  # GTDB's prefixes


def _ancestors(clades: Sequence[_Clade]) -> list[list[int]]:
    path: list[int] = []
    found = []
    for row, clade in enumerate(clades):
        path = [other for other in path if clades[other].indent < clade.indent]
        found.append(path)
        path = [*path, row]
    return found


def _kraken_samples(report: Report) -> tuple[list[str], list[int]]:
    """The samples of KrakenTools' combined report, and the columns of their clade reads.

    Its comments pair a name, which is S1, S2 and so on unless one was given, with each file.
    """
    places = [p for p, heading in enumerate(report.header) if heading.endswith("_all")][1:]
    pairs = [
        cells for line in report.comments if reach(cells := split(line, report.separator)) == 2
    ]
    samples = [report.header[place].removesuffix("_all") for place in places]
    if len(pairs) == len(places):
        samples = [
            sample_of(file) if name == f"#S{number}" else name.lstrip("#")
            for number, (name, file, *_) in enumerate(pairs, 1)
        ]
    return samples, places or [1]


def _read_bracken(report: Report) -> FileTable:
    """One sample, or the read columns of a combined table."""
    combined = [heading for heading in report.header if heading.casefold().endswith("_num")]
    names, taxids, ranks, *reads = _columns(
        report, ["name", "taxonomy_id", "taxonomy_lvl", *(combined or ["new_est_reads"])]
    )
    depths = (_DEPTH.get(code.casefold()) for code in ranks)
    facts = {"lineage": list(map(leaf_text, names, depths)), "taxid": taxids}
    return _counts(report, names, reads, facts, [sample_of(h[: -len("_num")]) for h in combined])


def _read_centrifuge(report: Report) -> FileTable:
    """The species rows. The report has no tree, so other rows cannot be related to them."""
    names, taxids, ranks, reads = _columns(report, ["name", "taxID", "taxRank", "numReads"])
    facts = {"lineage": [leaf_text(name, SPECIES) for name in names], "taxid": taxids}
    species = np.array([letters(rank) == "species" for rank in ranks], bool)
    table = _counts(report, names, [reads], facts, []).take_rows(species)
    return table.noting(
        "Centrifuge's numReads of the species rows are used. They count a read once for each of "
        "its matches; a centrifuge-kreport file does not."
    )


def _read_mothur(report: Report, label: str | None) -> FileTable:
    """One label of a shared file. Each has its own OTUs, so rows differ in length."""
    at_label, at_group, at_size = map(report.place, ("label", "Group", "numOtus"))
    start = max(at_label, at_group, at_size) + 1
    by_label: dict[str, list[tuple[str, np.ndarray]]] = {}
    for (number, _), cells in report.rows(start, at_group):
        size = whole_text(cells[at_size])
        width = int(size) if size.isdigit() else -1
        rows = by_label.setdefault(cells[at_label], [])
        surplus = any(map(is_number, cells[start + width :]))
        fits = 0 < width <= min(len(cells), len(report.header)) - start and not surplus
        if not fits or (rows and width != len(rows[0][1])):
            raise InputError(f"{report.name}, line {number} does not hold numOtus values.")
        otu_cells = slice(start, start + width)
        place = f"{report.name}, line {number}"
        counts = read_numbers(place, report.header[otu_cells], cells[otu_cells], None, "counts")
        rows.append((cells[at_group], counts))
    if not by_label:
        raise no_rows(report.name)
    chosen = choose(label or next(iter(by_label)), by_label, "--sheet")
    samples, values = zip(*by_label[chosen], strict=True)
    otus = report.header[start : start + len(values[0])]
    table = FileTable(
        report.name, "mothur", np.array(values), list(samples), otus, samples_in="rows"
    )
    if label is None and len(by_label) > 1:
        others = {sample for rows in by_label.values() for sample, _ in rows} - set(samples)
        lacking = f" It lacks {counted(len(others), 'sample')} of the others." * bool(others)
        return table.noting(
            f"{report.name} has {counted(len(by_label), 'label')}, and {chosen!r} is used. "
            f"Choose with --sheet from {', '.join(by_label)}.{lacking}",
            warning=bool(others),
        )
    return table


def name_unnamed(table: FileTable) -> FileTable:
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
