"""A frame's rows as delimited text, spelt as pandas spells them, but by Arrow and much sooner."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_BLOCK_CELLS = 1 << 18
_TEXT = pa.large_string()


def delimited_rows(
    frame: pd.DataFrame, separator: str, spell: Callable[[object], object]
) -> Iterator[memoryview]:
    """The header and then blocks of rows, as UTF-8. ``spell`` changes each cell of text."""
    if frame.columns.empty:
        yield memoryview(b"\n" * (len(frame) + 1))
        return
    header = _quoted([str(spell(name)) for name in frame.columns], separator)
    yield _lines([_joined(header, len(header), separator)], separator)
    parts = list(_parts(frame, separator, spell))
    step = max(1, _BLOCK_CELLS // frame.shape[1])
    for start in range(0, len(frame), step):
        yield _lines([part(slice(start, start + step)) for part in parts], separator)


def _parts(
    frame: pd.DataFrame, separator: str, spell: Callable[[object], object]
) -> Iterator[Callable[[slice], pa.Array]]:
    """For each run of like columns of numbers, and each other column, what spells its rows."""
    start = 0
    for kind, run in groupby(frame.dtypes):
        end = start + len(list(run))
        if isinstance(kind, np.dtype) and (kind == np.float64 or kind.kind in "iu"):
            yield partial(_numbers, frame, slice(start, end), separator)
        else:
            yield from (_labels(frame.iloc[:, p], separator, spell) for p in range(start, end))
        start = end


def _labels(
    column: pd.Series, separator: str, spell: Callable[[object], object]
) -> Callable[[slice], pa.Array]:
    """Each distinct cell is spelt once."""
    numeric = pd.api.types.is_numeric_dtype(column)
    codes, distinct = pd.factorize(column if numeric else column.astype(object))
    if not numeric:
        distinct = list(map(spell, distinct.tolist())) + [None] * bool((codes < 0).any())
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
    return pa.array(
        [
            '"' + text.replace('"', '""') + '"'
            if separator in text or '"' in text or "\n" in text
            else text
            for text in texts
        ],
        _TEXT,
    )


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
