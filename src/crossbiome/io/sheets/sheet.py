"""Sheets of text, such as metadata, from any file or from a DataFrame."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from crossbiome.data.columns import Label, declared, fold, may_be_missing
from crossbiome.data.journal import noted
from crossbiome.data.quantities import quantities
from crossbiome.data.sample_ids import match_ids, require_distinct
from crossbiome.errors import InputError, choose, counted, listing, suggestion
from crossbiome.io.containers.formats import read_parquet, unpack
from crossbiome.io.delimited import Types, declared_types, open_delimited, split
from crossbiome.io.files import InputFile
from crossbiome.io.headings import names_ids, names_samples
from crossbiome.io.numbers import decimal_marks, is_number, is_text, plain_number
from crossbiome.io.output.tidy import unguard
from crossbiome.io.tables.frames import frame_columns
from crossbiome.io.tables.plain import is_row_count
from crossbiome.io.tables.table import (
    Facts,
    TextColumn,
    as_facts,
    as_rows,
)

_DITTO = frozenset({'"', "''", "〃", "”", "“", "„", "ditto", "Ditto"})
_MARKED = re.compile(r"[,%]|\d[ \u202f'’]\d|\.\d{3}\.")


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of text. Which of them holds the ids is still open."""

    name: str
    columns: Facts

    def heading(self, wanted: str, option: str) -> str:
        for heading in self.columns:
            if fold(heading).lstrip("#") == fold(wanted).lstrip("#"):
                return heading
        raise InputError(
            f"{option}: {self.name} has no column {wanted!r}.{suggestion(wanted, self.columns)} "
            f"Its columns are {listing(self.columns, 40)}."
        )

    def transposed(self) -> "Sheet":
        return _sheet(self.name, [(row[0], list(row[1:])) for row in as_rows(self.columns.items())])

    def metadata(self, heading: str, mark: str | None) -> pd.DataFrame:
        """A Dataset's metadata, with the ids under ``heading``."""
        facts = {h: cells for h, cells in self.columns.items() if h and h != heading}
        return metadata_frame(self.name, self.columns[heading], heading, facts, mark)


def _sheet(name: str, pairs: list[TextColumn]) -> Sheet:
    distinct = dict.fromkeys((heading, tuple(cells)) for heading, cells in pairs)
    kept = [(heading, list(cells)) for heading, cells in distinct if heading or any(cells)]
    if not kept:
        raise InputError(f"{name} is empty.")
    return Sheet(name, as_facts(kept))


def text_sheet(file: InputFile) -> Sheet:
    text = open_delimited(file)
    written, rows = {}, []
    for record in text.body:
        cells = split(record[1], text.separator)
        row = list(map(unguard, text.fitted(record[0], cells, pad=True)))
        if row != text.header:
            written[record[0]] = cells
            rows.append(row)
    _require_whole_rows(file, text.header, written)
    columns = [(h, [row[p] for row in rows]) for p, h in enumerate(text.header)]
    return _typed_sheet(file.name, columns, text.types)


def frame_sheet(name: str, frame: pd.DataFrame) -> Sheet:
    columns = frame_columns(frame)
    # pandas reads QIIME 2's row of types as a sample.
    first = [cell for _, cells in columns for cell in cells[:1]]
    if types := declared_types([heading for heading, _ in columns], first):
        columns = [(heading, cells[1:]) for heading, cells in columns]
    return _typed_sheet(name, columns, types)


def _typed_sheet(name: str, columns: list[TextColumn], types: Types) -> Sheet:
    columns = [(heading, _without_dittos(name, heading, cells)) for heading, cells in columns]
    return _sheet(name, [(h, declared(c, types[h]) if h in types else c) for h, c in columns])


def _without_dittos(name: str, heading: str, cells: list[str]) -> list[str]:
    if _DITTO.isdisjoint(cells[1:]):
        return cells
    marks = counted(sum(cell in _DITTO for cell in cells[1:]), "ditto mark")
    noted(f"{name}, column {heading!r}: {marks} read as the value above.")
    filled = cells[:1]
    for cell in cells[1:]:
        filled.append(filled[-1] if cell in _DITTO else cell)
    return filled


def read_sheets(source: Any, name: str, sheet: str | None = None, skip: str = "") -> list[Sheet]:
    """Every sheet of an `InputFile` but the one named ``skip``, or a DataFrame as one."""
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame):
        return [frame_sheet(name, source)]
    if not isinstance(source, InputFile):
        raise InputError(f"{name.capitalize()} must be a path or a DataFrame.")
    kind, parts = unpack(source)
    if kind == "text":
        return [text_sheet(source)]
    if kind == "parquet":
        return [frame_sheet(source.name, read_parquet(source))]
    if sheet is not None:
        return [text_sheet(parts[choose(sheet, parts, "--metadata-sheet")])]
    wanted = [p for p in parts.values() if p.name != skip and not p.name.endswith(".biom")]
    if not wanted:
        raise InputError(f"{source.name} holds a feature table, or nothing, but not {name}.")
    return [text_sheet(wanted[0])] if len(wanted) == 1 else readable_sheets(wanted)


def readable_sheets(files: Sequence[InputFile]) -> list[Sheet]:
    """Those of a workbook's sheets that are tables; others hold notes or charts."""
    sheets, errors = [], []
    for file in files:
        try:
            sheets.append(text_sheet(file))
        except InputError as error:
            errors.append(error)
    if errors and not sheets:
        raise errors[0]
    return sheets


def find_ids(
    sheet: Sheet,
    ids: Sequence[str],
    wanted: str | None,
    *,
    from_files: bool = False,
    anywhere: bool = True,
) -> tuple[str, int]:
    """The column that holds the sample ids, and how many of ``ids`` it matches.

    Unless ``anywhere``, it is the first column or one with a heading such as sample_id.
    """

    def matches(heading: str) -> int:
        return int((match_ids(ids, sheet.columns[heading], from_files=from_files)[0] >= 0).sum())

    if wanted is not None:
        heading = sheet.heading(wanted, "--id-column")
        return heading, matches(heading)
    headings = list(sheet.columns)
    counts_rows = len(headings) > 1 and is_row_count(headings[0], sheet.columns[headings[0]])
    named = [*filter(names_samples, headings), *filter(names_ids, headings[: counts_rows + 1])]
    likely = [*named, headings[counts_rows], *filter(names_ids, headings)]
    # Other columns match by chance (ages, numbered samples) unless they are ids too.
    present = set(ids)
    for heading, cells in sheet.columns.items() if anywhere else ():
        filled = [cell for cell in cells if cell]
        unique = len(set(filled)) == len(filled)
        plausible = 2 * len(present.intersection(filled)) > min(len(filled), len(ids)) or (
            bool(filled) and is_text(filled[0])
        )
        if unique and plausible and not (counts_rows and named and heading == headings[0]):
            likely.append(heading)
    if not anywhere:  # a first column of labels holds no ids
        likely = [h for h in likely if h in named or _mostly_distinct(sheet.columns[h])]
        if not likely:
            return headings[0], 0
    scores = {heading: matches(heading) for heading in dict.fromkeys(likely)}
    best = max(scores, key=scores.__getitem__)
    if named and 2 * scores[named[0]] > scores[best] and not any(map(is_text, sheet.columns[best])):
        best = named[0]
    return best, scores[best]


def _mostly_distinct(cells: list[str]) -> bool:
    return len(set(cells)) > 0.8 * len(cells)


def metadata_frame(
    name: str, ids: list[str], heading: str, facts: Facts, mark: str | None
) -> pd.DataFrame:
    """A Dataset's metadata. Rows without an id are dropped; numbers get a decimal point."""
    index = pd.Index(ids, name=heading.lstrip("# ") or "sample_id", dtype=object)
    columns = {column: _with_points(cells, mark) for column, cells in facts.items()}
    frame = pd.DataFrame(columns, index, dtype=object)
    frame = frame[frame.index != ""]
    require_distinct(frame.index.tolist(), name, " If another column holds them, give --id-column.")
    return frame.where(frame != "")


def _with_points(cells: list[str], mark: str | None) -> list[str]:
    distinct = set(cells)
    if not any(map(_MARKED.search, distinct)) or any(isinstance(c, Label) for c in distinct):
        return cells
    if any(is_text(cell) and not may_be_missing(cell.casefold()) for cell in distinct):
        return cells
    marks = {mark} if mark else decimal_marks(filter(is_number, distinct))
    if len(marks) > 1 and any("," in cell or "." in cell for cell in distinct):
        return cells
    plain = {cell: plain_number(cell, max(marks)) for cell in distinct}
    # The sign stays, since another cohort's sheet may write 21% as 0.21.
    return [n + "%" * ("%" in cell) if (n := plain[cell]) else cell for cell in cells]


def _require_whole_rows(file: InputFile, header: list[str], rows: dict[int, list[str]]) -> None:
    """Refuse a sheet that was cut off, or that lost a cell in the middle of a row.

    ``rows`` holds each line's cells as they were written, under the line's number.
    """
    width = len(header)
    full = [row for row in rows.values() if len(row) >= width]
    short = {line: row for line, row in rows.items() if 1 < len(row) < width}
    if len(full) < max(3, len(short)):
        return
    last = max(rows)
    if _is_cut(file, rows[last], full, alone=list(short) == [last]):
        raise InputError(
            f"{file.name}, line {last} ({rows[last][0][:60]!r}) breaks off at "
            f"{rows[last][-1][:60]!r}, so the file seems cut short. Copy it again. If the row is "
            "right, give it all its separators and end the line."
        )
    fits = cache(lambda position: _fits({row[position] for row in full}, len(full)))
    writes_empty_ends = bool(short) and any(not row[width - 1] for row in full)
    shifted = {}
    for line, row in short.items():
        cell, place = row[-1], len(row) - 1
        if not may_be_missing(cell.casefold()) and (writes_empty_ends or not fits(place)(cell)):
            shifted[line] = [later for later in range(place + 1, width) if fits(later)(cell)]
    suspects = [line for line, later in shifted.items() if later]
    if suspects and 4 * len(suspects) >= len(short):  # among many, a few fit by chance
        line = suspects[0]
        row = rows[line]
        raise InputError(
            f"{file.name}, line {line} ({row[0][:60]!r}) has {len(row)} cells, but the header has "
            f"{width}, and {row[-1][:60]!r} seems to belong under {header[shifted[line][-1]]!r}. "
            "Put back the missing cell; an empty one needs its separator too."
        )


def _is_cut(file: InputFile, row: list[str], full: list[list[str]], *, alone: bool) -> bool:
    """Whether the last row is the only short one, or ends in half a label, with no line end."""
    if not 1 < len(row) <= min(map(len, full)):
        return False
    cell = row[-1]
    above = [other[len(row) - 1] for other in full if other is not row]
    begun = cell not in above and sum(label.startswith(cell) for label in above) > 1
    halved = begun and not cell[-1:].isdigit() and not may_be_missing(cell.casefold())
    if alone == halved:
        return alone
    with file.open() as stream:
        return not stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def _fits(cells: set[str], count: int) -> Callable[[str], bool]:
    """A test of whether a cell is like these, which are the different ones among ``count``."""
    cells = {cell for cell in cells if not may_be_missing(cell.casefold())}
    numbers = [number for number, _ in quantities(cells).values()]
    if not numbers or len(numbers) < len(cells):
        shapes = set(map(_shape, cells)) if 2 * len(cells) > count else set()
        return lambda cell: cell in cells or ("9" in _shape(cell) and _shape(cell) in shapes)
    whole, low, high = all(map(float.is_integer, numbers)), min(numbers), max(numbers)
    margin = (high - low) / 2
    return lambda cell: any(
        low - margin <= number <= high + margin and (number.is_integer() or not whole)
        for number, _ in quantities([cell]).values()
    )


def _shape(cell: str) -> str:
    """``2021-10-31`` is ``9-9-9``."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))
