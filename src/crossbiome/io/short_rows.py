"""Rows of a sheet that end early: empty cells that were not written, or damage?"""

import re
from collections.abc import Callable
from functools import cache

from crossbiome.data.missing import may_be_missing
from crossbiome.data.quantities import quantities
from crossbiome.errors import InputError
from crossbiome.io.files import InputFile


def require_whole_rows(file: InputFile, header: list[str], rows: dict[int, list[str]]) -> None:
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
        cell, own = row[-1], len(row) - 1
        if not may_be_missing(cell.casefold()) and (writes_empty_ends or not fits(own)(cell)):
            shifted[line] = [later for later in range(own + 1, width) if fits(later)(cell)]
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
