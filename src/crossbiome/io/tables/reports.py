"""Recognising a profiler's own report among delimited text, and finding its rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from crossbiome.data.lineage import is_lineage
from crossbiome.data.taxonomy import is_unclassified
from crossbiome.errors import InputError
from crossbiome.io.delimited import Record, find_separator, is_comment, reach, records, split
from crossbiome.io.files import InputFile
from crossbiome.io.headings import is_corner, letters
from crossbiome.io.numbers import is_number

_HEADINGS = {
    "sylph": {"cladename", "relativeabundance", "sequenceabundance"},
    "metaphlan": {"cladename", "relativeabundance"},
    "bracken": {"taxonomyid", "taxonomylvl"},
    "centrifuge": {"taxrank", "numuniquereads"},
    "mothur": {"label", "group", "numotus"},
    "krakenuniq": {"taxreads", "taxname"},
    "kraken": {"perc", "totall", "totlvl"},
}
_RANK_CODE = re.compile(r"[URDKPCOFGS-]\d*")
_LOST_LETTER = re.compile(r"[12]?")  # Debian's Kraken 2.1.2, in the top three levels
# What people call the columns of numbers in a Kraken report. The first that fits counts.
_KRAKEN_COLUMNS = {
    "taxid": re.compile(r"(?i)(?:tax|ncbi).*id|^id$"),
    "share": re.compile(r"(?i)%|pct|perc|prop|fraction"),
    "other": re.compile(r"(?i)minimi|mer|direct|own|assigned|taxon|level|depth"),
    "clade": re.compile(r"(?i)clade|cum|cover|root|total"),
    "reads": re.compile(r"(?i)read|frag|count"),
}
_PROBE_ROWS, _PROBE_CHARACTERS, _MOST_COMMENTS = 12, 400, 100_000


@dataclass(frozen=True)
class Report:
    """A report, read as far as its first row. ``header`` is empty where it has none.

    ``places`` are the columns of clade reads, rank, taxon id and name in a Kraken report that was
    given headings.
    """

    name: str
    kind: str
    separator: str
    comments: list[str]
    header: list[str]
    body: Iterator[Record]
    places: tuple[int, ...] = ()

    def place(self, heading: str) -> int:
        """A column's position, whatever the letter case and punctuation of its heading."""
        for position, written in enumerate(self.header):
            if letters(written) == letters(heading):
                return position
        raise InputError(f"{self.name} lacks the column {heading!r} that its format has.")

    def rows(self, width: int, name: int = 0) -> Iterator[tuple[Record, list[str]]]:
        """Each row of ``width`` cells or more, without comments, totals and a row of units."""
        for record in self.body:
            cells = split(record[1], self.separator)
            if (is_comment(record[1]) and sum(map(is_number, cells)) < 2) or cells == self.header:
                continue
            if len(cells) < width:
                raise InputError(
                    f"{self.name}, line {record[0]} has {len(cells)} of the {width} cells that a "
                    "row needs. Is the file cut short?"
                )
            units = cells[name] in ("", "-") and not any(map(is_number, cells))
            if not units and cells[0].casefold() != "total":
                yield record, cells


def open_report(file: InputFile) -> Report | None:
    """The report that a file is, or None for any other table."""
    source = records(file)
    first: list[Record] = []
    data = 0
    for record in source:
        first.append(record)
        data += not is_comment(record[1])
        if data == _PROBE_ROWS or len(first) == _MOST_COMMENTS:
            break
    starts = [line[: 10 * _PROBE_CHARACTERS] for _, line in first]
    separator = find_separator(starts) if first else " "
    if separator in "| ":
        return None
    rows = [split(line[:_PROBE_CHARACTERS], separator) for line in starts]
    found = _headed(rows) or _unheaded([split(line, separator) for line in starts], starts)
    places: tuple[int, ...] = ()
    for start in range(max(0, len(rows) - _PROBE_ROWS - 1), len(rows) - 1):
        if (not found or not found[2]) and (places := _kraken_places(rows[start:])):
            found = "kraken", start, True
            break
    if found is None:
        return None
    kind, start, headed = found
    return Report(
        name=file.name,
        kind=kind,
        separator=separator,
        comments=[line for _, line in first[:start]],
        header=split(first[start][1], separator) if headed else [],
        body=chain(first[start + headed :], source),
        places=places,
    )


def _headed(rows: list[list[str]]) -> tuple[str, int, bool] | None:
    for position, cells in enumerate(rows):
        if len(cells) < 2 or any(map(is_number, cells[1:3])):
            continue
        headings = set(map(letters, cells[:12]))
        for kind, needed in _HEADINGS.items():
            if needed <= headings:
                return kind, position, True
    return None


def _kraken_places(rows: list[list[str]]) -> tuple[int, ...]:
    """`Report.places`, if the first row heads a Kraken report with other columns or order."""
    header = rows[0][: reach(rows[0])]
    body = [cells for cells in rows[1:] if len(cells) >= len(header)]
    if not 4 < len(header) < 12 or not body or any(map(is_number, header)):
        return ()
    kinds = []
    for heading, *cells in zip(header, *body, strict=False):
        if all(map(_RANK_CODE.fullmatch, cells)):
            kinds.append("code")
        elif not all(map(is_number, cells)):
            kinds.append("name")
        else:
            fitting = (kind for kind, form in _KRAKEN_COLUMNS.items() if form.search(heading))
            kinds.append(next(fitting, "other"))
    wanted = ["clade" if "clade" in kinds else "reads", "code", "taxid", "name"]
    if kinds.count("name") != 1 or not {*wanted, "share"} <= set(kinds):
        return ()
    return tuple(map(kinds.index, wanted))


def _unheaded(rows: list[list[str]], lines: list[str]) -> tuple[str, int, bool] | None:
    """Kraken's six or eight columns, or names beside values. A title may stand above them."""
    rows = [cells[: reach(cells)] for cells in rows]
    data = [position for position, line in enumerate(lines) if not is_comment(line)]
    kraken = [position for position in data if _is_kraken_row(rows[position], _RANK_CODE)]
    if any(_is_kraken_row(rows[p], _LOST_LETTER) and rows[p][-2:] == ["1", "root"] for p in data):
        kraken += [position for position in data if _is_kraken_row(rows[position], _LOST_LETTER)]
    if kraken and 2 * len(kraken) >= len(data):
        alike = (p for p in data if len(rows[p]) > 5 and is_number(rows[p][-2]))
        return "kraken", next(alike), False
    if not data or any(len(rows[position]) > 2 for position in data):
        return None
    start = data[0]
    if len(data) > 1 and sum(map(bool, rows[start])) == 1 and not is_lineage(rows[start][0]):
        if not (is_comment(lines[start + 1]) or " " in rows[start][0]):
            return None  # R leaves out the heading of the row names
        start = data[1]
    if start and is_comment(lines[start - 1]) and len(rows[start - 1]) == 2:  # a header
        return ("metaphlan", start, False) if rows[start - 1][0] == "#SampleID" else None
    if start != data[0] and not is_lineage(rows[start][0]):
        return None
    name, value = [*rows[start], "", ""][:2]
    if is_lineage(name) and "_" in name:
        return "mpa", start, False
    if is_number(value) and name and not is_corner(name):
        return "mpa" if is_lineage(name) or is_unclassified(name) else "list", start, False
    return None


def _is_kraken_row(cells: list[str], code: re.Pattern[str]) -> bool:
    return (
        len(cells) in (6, 8)
        and code.fullmatch(cells[-3]) is not None
        and all(map(is_number, (*cells[:3], cells[-2])))
    )
