"""Files that hold several sheets or objects, and choosing the feature table among them.

A workbook's (xlsx, xlsb, xls, ods) sheets are read with their cells as they appear on the screen.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossbiome.errors import InputError, choose, listing
from crossbiome.io.delimited import open_delimited
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.headings import describes_features, names_sample_fact, names_samples
from crossbiome.io.numbers import (
    ambiguous_mark,
    as_text,
    decimal_marks,
    is_number,
    is_text,
    limit_value,
)
from crossbiome.io.tables.dialects import Reading, read_text
from crossbiome.io.tables.frames import texts
from crossbiome.io.tables.table import FileTable

KnownIds = Callable[[str, Sequence[str]], int]
"""How many of some ids the metadata has, leaving aside its sheet of the given name."""


def sheet_text(rows: Iterable[Iterable[Any]]) -> bytes:
    """Rows of typed cells as text, so that one reader finds titles, headers and faults in both."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(texts, rows))
    return text.getvalue().encode("utf-8-sig")


@dataclass(frozen=True)
class FilePart:
    """A sheet or an object that may be the feature table.

    Attributes
    ----------
    name
        What messages call it, with its file.
    numbers, share
        Roughly how many numbers it holds, and their share of its cells beside the names.
    ids
        The rows and columns of text in which its sample ids may be.
    """

    name: str
    numbers: float
    share: float
    ids: Sequence[Sequence[str]]
    read: Callable[[Reading], FileTable]

    @property
    def is_table(self) -> bool:
        return self.share > 0.8


def sheet_part(sheet: InputFile, read: Callable[[Reading], FileTable]) -> FilePart:
    try:
        text = open_delimited(sheet)
    except InputError:
        return FilePart(sheet.name, 0, 0, (), read)
    filled = {p: c for p, c in enumerate(zip(text.header, *text.probe, strict=True)) if any(c)}
    columns = list(filled.values())
    measured = [column[1:] for column in columns[1:] if not describes_features(column[0])]
    cells = [cell for column in measured for cell in column]
    numbers = sum(is_number(cell) or limit_value(cell) is not None for cell in cells)
    words = sum(is_text(cell) and limit_value(cell) is None for cell in cells)
    places = [*list(filled)[:3], *(p for p in filled if names_samples(text.header[p]))]
    rows = (line.split(text.separator, max(places, default=0) + 1) for _, line in text.body)
    sides = [[row[p].strip() if p < len(row) else "" for p in places] for row in rows]
    return FilePart(
        name=sheet.name,
        numbers=numbers * len(sides) / max(1, len(text.probe)),
        share=0 if describes_samples(text.header[1:]) else numbers / max(1, numbers + words),
        ids=[text.header, *zip(*sides, strict=True)],
        read=read,
    )


def describes_samples(headings: Sequence[str]) -> bool:
    """Whether numbers under these headings are metadata, such as age and BMI."""
    return 2 * sum(map(names_sample_fact, headings)) > len(headings)


def _evident(parts: dict[str, FilePart]) -> str | None:
    """The only part that is all numbers or, failing that, one that has far the most."""
    if len(parts) == 1:
        return next(iter(parts))
    pure = [label for label, part in parts.items() if part.share > 0.95]
    largest, runner_up, *_ = sorted(parts, key=lambda label: parts[label].numbers, reverse=True)
    by_far = parts[largest].numbers >= 2 * parts[runner_up].numbers
    return largest if pure == [largest] or (len(pure) < 2 and by_far) else None


def _matching(parts: dict[str, FilePart], known_ids: KnownIds | None) -> dict[str, FilePart]:
    """The parts that have about as many of the metadata's samples as any has."""
    if known_ids is None or len(parts) < 2:
        return {}
    counts = {
        label: max((known_ids(part.name, ids) for ids in part.ids), default=0)
        for label, part in parts.items()
    }
    most = max(counts.values())
    return {label: parts[label] for label, count in counts.items() if 2 * count > most}


def read_part(
    name: str, parts: dict[str, FilePart], reading: Reading, known_ids: KnownIds | None
) -> FileTable:
    """The part of the file ``name`` that --sheet names, or else the evident one."""
    if not parts:
        raise InputError(f"{name} is empty.")
    tables = {label: part for label, part in parts.items() if part.is_table}
    matching = _matching(tables, known_ids)
    if reading.sheet is not None:
        chosen = choose(reading.sheet, parts, "--sheet")
    elif (evident := _evident(matching if 0 < len(matching) < len(tables) else parts)) is not None:
        chosen = evident
    else:
        likely = matching or (tables if len(tables) > 1 else parts)
        raise InputError(
            f"{name} holds several tables: {listing(likely, 40)}. Name the one that is the "
            "feature table with --sheet."
        )
    part = parts[chosen]
    if known_ids and len(parts) > 1 and not any(known_ids(part.name, ids) for ids in part.ids):
        numeric = {label: other for label, other in parts.items() if other.share > 0.5}
        if better := _matching(numeric, known_ids):
            raise InputError(
                f"No sample id of the metadata is in {part.name}, but they are in "
                f"{listing(better)}. If that is the feature table, name it with --sheet; "
                "otherwise make the ids agree."
            )
    table = part.read(reading)
    others = [label for label in tables if label != chosen]
    if not others:
        return table
    why = ", since it has the metadata's sample ids" * (list(matching) == [chosen])
    return table.noting(
        f"The feature table is {part.name}{why}. Other tables in the file, which --sheet chooses: "
        f"{listing(others)}."
    )


Rows = list[list[Any]]


@dataclass(frozen=True, eq=False)
class Worksheet:
    name: str
    rows: Rows

    @cached_property
    def text(self) -> InputFile:
        return InputFile.holding(self.name, sheet_text(self.rows))

    def part(self) -> FilePart:
        return sheet_part(self.text, self.read)

    def read(self, reading: Reading) -> FileTable:
        """A cell that is stored as a number needs no decimal mark; one stored as text does."""
        body = [cell for row in self.rows[1:] for cell in row[1:]]
        stored = np.array([cell for cell in body if type(cell) in (int, float) and cell], float)
        words = {cell.strip() for cell in body if type(cell) is str}
        marked = sorted(c for c in words if ("." in c or "," in c) and is_number(c))
        misread = None if marked else _thousands_as_decimals(stored)
        if misread and reading.mark is None:
            raise ambiguous_mark(self.name, misread)
        mark = reading.mark or _decimal_mark(marked, stored)
        sheet = self.text
        if mark == "," and (stored % 1).any():
            sheet = InputFile.holding(self.name, sheet_text(self._for_commas(bool(misread))))
        table = read_text(sheet, replace(reading, sheet=None, mark=mark))
        if reading.mark is None and mark and marked and len(decimal_marks(marked)) > 1:
            role = "decimals" if mark in marked[0] else "thousands"
            table = table.noting(
                f"{self.name} has numbers stored as text, such as {marked[0]!r}. Going by its "
                f"other cells, the mark sets off {role}; --decimal says otherwise."
            )
        return replace(table, format="xlsx")

    def _for_commas(self, thousands: bool) -> Iterator[list[Any]]:
        def written(cell: Any) -> Any:
            if type(cell) is not float or cell.is_integer():
                return cell
            return f"{cell:.3f}" if thousands else as_text(cell).replace(".", ",")

        yield self.rows[0]
        for row in self.rows[1:]:
            yield [row[0], *map(written, row[1:])]


def _decimal_mark(marked: list[str], stored: np.ndarray) -> str | None:
    """None leaves it to the reader of text. ``stored`` are the true numbers other than zero."""
    if not marked:
        return "."
    marks = decimal_marks(marked)
    if len(marks) == 1:
        return marks.pop()
    if len(stored) and (stored % 1 == 0).mean() > 0.8:  # counts, so 1.598 is one too
        return "." if "," in marked[0] else ","
    return None


def _thousands_as_decimals(stored: np.ndarray) -> str | None:
    """A cell such as 1.598 among counts under 1,000: a spreadsheet may have misread 1598."""
    broken = stored[stored % 1 != 0]
    if not 0 < 2 * len(broken) < len(stored) or not 100 <= stored.max() < 1000 or stored.min() < 1:
        return None
    thousandths = np.rint(1000 * broken)
    if np.allclose(thousandths, 1000 * broken, rtol=1e-12) and (thousandths % 10 > 0).mean() > 0.6:
        return f"{broken[0]:.3f}"
    return None


def _fill_merged(rows: Rows, ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A merged cell holds for all that it covers. Titles over several columns stay one cell."""
    if not ranges:
        return
    filled = [sum(cell != "" for cell in row) for row in rows]
    header = next(place for place, count in enumerate(filled) if 4 * count >= 3 * max(filled))
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        title = top <= header or filled[top] == 1
        end = left + 1 if title else min(right + 1, len(rows[top]))
        for row in rows[top : bottom + 1]:
            row[left:end] = [rows[top][left]] * (end - left)


def worksheets(file: InputFile) -> dict[str, Worksheet]:
    """The visible sheets that hold anything."""
    import python_calamine as calamine

    sheets = {}
    with library_errors(file.name, "a workbook"), file.seekable() as stream:
        try:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
        except calamine.PasswordError:
            raise InputError(f"{file.name} needs a password. Save it without one.") from None
        for about in workbook.sheets_metadata:
            if about.visible != calamine.SheetVisibleEnum.Visible:
                continue
            try:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:  # ods
                sheet, merged = workbook.get_sheet_by_name(about.name, load_merged_cells=False), []
            rows = [
                [cell.value if type(cell) is calamine.CellError else cell for cell in row]
                for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            if rows:
                _fill_merged(rows, merged)
                sheets[about.name] = Worksheet(f"{file.name} [{about.name}]", rows)
    return sheets
