"""Workbooks (xlsx, xlsb, xls, ods): each sheet's cells as they appear on the screen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossbiome.errors import InputError
from crossbiome.io.containers.parts import Part, sheet_part, sheet_text
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.numbers import ambiguous_mark, as_text, decimal_marks, is_number
from crossbiome.io.tables.dialects import Reading, read_text
from crossbiome.io.tables.table import Table

Rows = list[list[Any]]


@dataclass(frozen=True, eq=False)
class Worksheet:
    name: str
    rows: Rows

    @cached_property
    def text(self) -> InputFile:
        return InputFile.holding(self.name, sheet_text(self.rows))

    def part(self) -> Part:
        return sheet_part(self.text, self.read)

    def read(self, reading: Reading) -> Table:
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
