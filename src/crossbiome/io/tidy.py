"""The tables that crossbiome writes. Text in them stays text, in a spreadsheet too."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

# A spreadsheet would run such a cell as a formula, so it gets a leading apostrophe.
_FORMULA = r"(?![-+]?[\d.]*$)'*[=+\-@\t]"
_UNGUARDED = re.compile(f"^(?={_FORMULA})")
_GUARDED = re.compile(f"^'(?={_FORMULA})")


def unguard(text: str) -> str:
    """The text that a cell written by `write_tidy` stands for."""
    return _GUARDED.sub("", text)


def _guard(cell: object) -> object:
    # The csv module leaves a lone carriage return unquoted, and readers would end the row there.
    return _UNGUARDED.sub("'", cell.replace("\r", " ")) if isinstance(cell, str) else cell


def text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]


def _guarded(frame: pd.DataFrame) -> pd.DataFrame:
    guarded = frame.copy(deep=False)
    for name in text_columns(frame):
        cells = frame[name].astype(object)
        guarded[name] = cells.map({cell: _guard(cell) for cell in cells.unique()})
    return guarded.rename(columns=_guard)


def write_tidy(frame: pd.DataFrame, path: Path) -> None:
    """Write without the index: comma-separated for a ``.csv`` name, and tab-separated otherwise."""
    separator = "," if ".csv" in map(str.casefold, path.suffixes) else "\t"
    _guarded(frame).to_csv(path, sep=separator, index=False, lineterminator="\n")


def tidy_text(frame: pd.DataFrame) -> str:
    """What `write_tidy` would put in a TSV file."""
    return _guarded(frame).to_csv(sep="\t", index=False, lineterminator="\n")


def read_tidy(path: Path, text: Collection[str]) -> pd.DataFrame:
    """Read a TSV of `write_tidy`. The columns in ``text`` stay text, ``001`` and ``NA`` too."""
    frame = pd.read_csv(
        path, sep="\t", dtype=dict.fromkeys(map(_guard, text), object),
        keep_default_na=False, na_values=[""],
    ).rename(columns=unguard)  # fmt: skip
    for name in text:
        cells = frame[name].fillna("")
        frame[name] = cells.map({cell: unguard(cell) for cell in cells.unique()})
    return frame
