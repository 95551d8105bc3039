"""The tables that crossbiome writes. Text in them stays text, in a spreadsheet too."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype
from pandas.io.common import get_handle

from crossbiome.io.output.cell_text import delimited_rows

# A spreadsheet would run such a cell as a formula, so it gets a leading apostrophe.
_FORMULA = r"(?![-+]?[\d.]*$)'*[=+\-@\t]"
_UNGUARDED = re.compile(_FORMULA)
_GUARDED = re.compile(f"^'(?={_FORMULA})")


def unguard(text: str) -> str:
    """The text that a cell written by `write_tidy` stands for."""
    return _GUARDED.sub("", text) if text.startswith("'") else text


def _guard(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\r", " ")  # readers would end the row at a lone carriage return
    return f"'{text}" if _UNGUARDED.match(text) else text


def text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes.items() if not is_numeric_dtype(kind)]


def write_tidy(frame: pd.DataFrame, path: Path) -> None:
    """Write without the index: comma-separated for a ``.csv`` name, and tab-separated otherwise."""
    separator = "," if ".csv" in map(str.casefold, path.suffixes) else "\t"
    with get_handle(path, "wb", compression="infer", is_text=False) as opened:
        for block in delimited_rows(frame, separator, _guard):
            opened.handle.write(block)


def tidy_text(frame: pd.DataFrame) -> str:
    """What `write_tidy` would put in a TSV file."""
    return b"".join(delimited_rows(frame, "\t", _guard)).decode()


def read_tidy(path: Path, text: Collection[str]) -> pd.DataFrame:
    """Read a TSV of `write_tidy`. The columns in ``text`` stay text, ``001`` and ``NA`` too."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        if file.read() != b"\n":
            raise ValueError("its last line is cut short")
    frame = pd.read_csv(
        path, sep="\t", dtype=dict.fromkeys(map(_guard, text), object),
        keep_default_na=False, na_values=[""],
    ).rename(columns=unguard)  # fmt: skip
    for name in set(text_columns(frame)).difference(text):
        if infer_dtype(frame[name]) not in ("boolean", "empty"):
            raise ValueError(f"column {name!r} holds text among its numbers")
    for name in text:
        cells = frame[name].fillna("")
        frame[name] = cells.map({cell: unguard(cell) for cell in cells.unique()})
    return frame
