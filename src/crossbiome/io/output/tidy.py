"""The tables that crossbiome writes. Text in them stays text, in a spreadsheet too.

Cells are spelt as pandas spells them, but by Arrow's kernels. Arrow's own CSV writer does not
serve: it writes the float 1.0 as 1, so that such a column reads back as integers, and it quotes all
text or else refuses a quote. It is twice as fast on 300,000 x 6 numbers, but seven times as slow on
100 x 20,000, the shape of a feature table (pyarrow 27).
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_numeric_dtype
from pandas.io.common import get_handle

_BLOCK_CELLS = 1 << 18
_TEXT = pa.large_string()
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
        for block in _delimited_rows(frame, separator):
            opened.handle.write(block)


def tidy_text(frame: pd.DataFrame) -> str:
    """What `write_tidy` would put in a TSV file."""
    return b"".join(_delimited_rows(frame, "\t")).decode()


def read_tidy(path: Path, text: Collection[str]) -> pd.DataFrame:
    """Read a TSV of `write_tidy`. The columns in ``text`` stay text, ``001`` and ``NA`` too."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        if file.read() != b"\n":
            raise ValueError("its last line is cut short")
    kinds = dict.fromkeys(map(_guard, text), object)
    frame = pd.read_csv(path, sep="\t", dtype=kinds, keep_default_na=False, na_values=[""])
    frame = frame.rename(columns=unguard)
    for name in set(text_columns(frame)).difference(text):
        if infer_dtype(frame[name]) not in ("boolean", "empty"):
            raise ValueError(f"column {name!r} holds text among its numbers")
    for name in text:
        cells = frame[name].fillna("")
        frame[name] = cells.map({cell: unguard(cell) for cell in cells.unique()})
    return frame


def _delimited_rows(frame: pd.DataFrame, separator: str) -> Iterator[memoryview]:
    """The header and then blocks of rows, as UTF-8."""
    if frame.columns.empty:
        yield memoryview(b"\n" * (len(frame) + 1))
        return
    header = _quoted([str(_guard(name)) for name in frame.columns], separator)
    yield _lines([_joined(header, len(header), separator)], separator)
    parts = list(_parts(frame, separator))
    step = max(1, _BLOCK_CELLS // frame.shape[1])
    for start in range(0, len(frame), step):
        yield _lines([part(slice(start, start + step)) for part in parts], separator)


def _parts(frame: pd.DataFrame, separator: str) -> Iterator[Callable[[slice], pa.Array]]:
    """For each run of like columns of numbers, and each other column, what spells its rows."""
    start = 0
    for kind, run in groupby(frame.dtypes):
        end = start + len(list(run))
        if isinstance(kind, np.dtype) and (kind == np.float64 or kind.kind in "iu"):
            yield partial(_numbers, frame, slice(start, end), separator)
        else:
            yield from (_labels(frame.iloc[:, p], separator) for p in range(start, end))
        start = end


def _labels(column: pd.Series, separator: str) -> Callable[[slice], pa.Array]:
    """Each distinct cell is spelt once."""
    numeric = pd.api.types.is_numeric_dtype(column)
    codes, distinct = pd.factorize(column if numeric else column.astype(object))
    if not numeric:
        distinct = list(map(_guard, distinct.tolist())) + [None] * bool((codes < 0).any())
    cells = pd.Series(distinct)
    texts = _quoted([*cells.astype(str).where(cells.notna(), "").tolist(), ""], separator)
    return lambda rows: texts.take(codes[rows] % len(texts))


def _numbers(frame: pd.DataFrame, columns: slice, separator: str, rows: slice) -> pa.Array:
    matrix = frame.iloc[rows].iloc[:, columns].to_numpy()  # rows first, or pandas copies them all
    values = matrix.ravel()
    cells = _floats(values) if values.dtype.kind == "f" else pa.array(values).cast(_TEXT)
    return _joined(cells, matrix.shape[1], separator)


def _floats(values: np.ndarray) -> pa.Array:
    """Arrow finds the digits that `repr` does, but differs in when and how it writes exponents."""
    size = np.abs(values)
    unlike = ((size >= 1e-9) & (size < 1e-4)) | ((size >= 1e10) & (size < 1e16))
    whole = (size < 1e10) & (values == np.rint(values))
    cells = pa.array(values, mask=unlike | whole | np.isnan(values)).cast(_TEXT)
    for mask in (whole, unlike):
        if mask.any():
            codes, distinct = pd.factorize(values[mask].view(np.int64))  # -0.0 is not 0.0
            texts = pa.array(list(map(repr, distinct.view(float).tolist())), _TEXT)
            cells = pc.replace_with_mask(cells, mask, texts.take(codes))
    return cells.fill_null("")


def _quoted(texts: list[str], separator: str) -> pa.Array:
    cells = [
        '"' + text.replace('"', '""') + '"'
        if separator in text or '"' in text or "\n" in text
        else text
        for text in texts
    ]
    return pa.array(cells, _TEXT)


def _joined(cells: pa.Array, width: int, separator: str) -> pa.Array:
    """Each ``width`` cells as one."""
    if width == 1:
        return cells
    rows = pa.LargeListArray.from_arrays(np.arange(0, len(cells) + 1, width), cells)
    return pc.binary_join(rows, pa.scalar(separator, _TEXT))


def _lines(parts: list[pa.Array], separator: str) -> memoryview:
    rows = pc.binary_join_element_wise(*parts, pa.scalar(separator, _TEXT))
    if len(parts) == 1:  # readers skip an empty line
        rows = pc.if_else(pc.equal(rows, ""), '""', rows)
    ended = pa.concat_arrays([rows, pa.array([""], _TEXT)])
    return memoryview(_joined(ended, len(ended), "\n")[0].as_buffer())
