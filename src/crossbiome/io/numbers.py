"""Numbers as programs and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np

from crossbiome.data.columns import MISSING

_SPACES = " '\u2019\xa0\u202f"
_NUMBER = re.compile(
    rf"'?[-+\u2212]?(?:(?:\d{{1,3}}(?:[.,{_SPACES}]\d{{3}})+|\d+)(?:[.,]\d*)?|[.,]\d+)"
    r"(?:[eE][-+]?\d+)?\s?%?"
)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_PLAIN = str.maketrans("\u2212", "-", _SPACES + "%")
MARKS = {"point": ".", "comma": ","}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Neither a number nor a missing value."""
    return not is_number(cell) and cell.casefold() not in MISSING


def plain_number(cell: str, mark: str) -> str | None:
    """The number as Python spells it, or None if the cell is none under this decimal mark."""
    if not is_number(cell):
        return None
    cell, other = cell.translate(_PLAIN), "," if mark == "." else "."
    if _GROUPED[mark].fullmatch(cell):
        cell = cell.replace(other, "")
    return None if other in cell or cell.count(mark) > 1 else cell.replace(",", ".")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks under which the most cells are numbers. Both fit ``1,234`` and ``12``."""
    distinct = set(cells)
    fits = {mark: sum(plain_number(c, mark) is not None for c in distinct) for mark in ".,"}
    return {mark for mark, count in fits.items() if count == max(fits.values())}


def parse_numbers(text: str) -> np.ndarray | None:
    """One number a line, correctly rounded, with NaN where missing; None if any is malformed.

    Arrow reads a single long column several times faster than any library reads a wide table.
    """
    import pyarrow as pa
    from pyarrow import csv

    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=["value"], use_threads=False),
            csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=["", "NA"]),
        )
    except pa.ArrowInvalid:
        return None
    return table.column(0).to_numpy()


def as_text(value: object) -> str:
    """A cell of a typed table as text: ``7.0`` is ``'7'``, and a missing value is empty."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, list | tuple | np.ndarray):
        return ";".join(map(as_text, value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return "" if text in ("None", "<NA>", "NaT") else text.removesuffix(" 00:00:00")
