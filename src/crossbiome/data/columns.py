"""Metadata columns, which are stored as text, read as labels or numbers."""

import re
import unicodedata

import numpy as np
import pandas as pd

from crossbiome.data.errors import InputError, listing, suggestion

# "None" is absent on purpose: it is a real answer to "which treatment?".
MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "not applicable", "not collected",
     "not provided", "missing"}
)  # fmt: skip


def column(metadata: pd.DataFrame, name: str, option: str) -> pd.Series:
    """A column by name, in any letter case, with spaces trimmed and missing values as NaN."""
    matches = [name] if name in metadata else [c for c in metadata if fold(c) == fold(name)]
    if len(matches) == 1:
        values = metadata[matches[0]]
    elif not matches and fold(name) == fold(metadata.index.name):
        values = metadata.index.to_series()
    else:
        raise InputError(
            f"{option}: the metadata has no column {name!r}.{suggestion(name, metadata.columns)} "
            f"Its columns are {listing(metadata.columns, 40)}."
        )
    cells = map(str.strip, values.astype("string").fillna("").to_numpy(dtype=object))
    known = [np.nan if cell.casefold() in MISSING else cell for cell in cells]
    return pd.Series(known, values.index, dtype=object, name=values.name)


def fold(label: object) -> str:
    """The form in which spellings of one label agree: ``'CRC '`` and ``'crc'``; 1 and 1.0."""
    text = unicodedata.normalize("NFKC", str(label)).replace("’", "'")
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.split()).casefold())


def labels(values: pd.Series) -> pd.Series:
    """Every label in its commonest spelling."""
    spellings = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    for spelling in spellings.index:
        commonest.setdefault(fold(spelling), spelling)
    return values.map({text: commonest[fold(text)] for text in spellings.index}).astype(object)


def numbers(values: pd.Series) -> pd.Series | None:
    """The column as floats, or None if any value is no number."""
    parsed = pd.to_numeric(values, errors="coerce").astype(float)
    return parsed if np.isfinite(parsed[values.notna()]).all() else None


def typed(values: pd.Series) -> pd.Series:
    """Floats if every value is a number, and labels otherwise.

    A measurement with a few faulty cells is refused: as labels, each value would be a class.
    """
    parsed = numbers(values)
    if parsed is not None:
        return parsed
    readable = pd.to_numeric(values, errors="coerce").astype(float)
    faulty = values[values.notna() & ~np.isfinite(readable)]
    if values.nunique() > 10 and faulty.str.fullmatch(r"-?\d{1,3},\d{3}").all():
        raise InputError(
            f"Column {values.name!r}: in {faulty.iloc[0]!r} the comma could set off decimals or "
            "thousands. Name the decimal mark with --decimal point or --decimal comma."
        )
    if readable.nunique() > 10 and len(faulty) <= 0.2 * values.count():
        raise InputError(
            f"Column {values.name!r} holds numbers, but sample {faulty.index[0]!r} has "
            f"{faulty.iloc[0]!r}. Correct such cells, or leave them empty."
        )
    return labels(values)


def tally(values: pd.Series) -> str:
    """``'CRC' (604), 'control' (596)``."""
    counts = values.value_counts()
    shown = ", ".join(f"{label!r} ({count:,})" for label, count in counts.head(12).items())
    return f"{shown} and {len(counts) - 12} more" if len(counts) > 12 else shown or "none"
