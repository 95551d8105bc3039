"""Tables that a library has already parsed: DataFrames, AnnData and biom tables."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.columns import Label, declared
from crossbiome.data.units import Matrix, compact
from crossbiome.errors import InputError
from crossbiome.io.headings import holds_ids, is_corner, is_fact, is_feature, rank_of
from crossbiome.io.numbers import (
    DASHES,
    as_text,
    cell_values,
    is_number,
    is_text,
    limit_value,
)
from crossbiome.io.tables.plain import holds_text, labelled
from crossbiome.io.tables.table import Facts, FileTable, NotATable, TextColumn


def texts(cells: Iterable[object]) -> list[str]:
    found = [as_text(cell) for cell in cells]
    is_factor = isinstance(getattr(cells, "dtype", None), pd.CategoricalDtype)
    return declared(found, Label) if is_factor else found


def _index_columns(frame: pd.DataFrame) -> list[TextColumn]:
    levels = enumerate(frame.index.names)
    return [(as_text(name), texts(frame.index.get_level_values(level))) for level, name in levels]


def frame_columns(frame: pd.DataFrame) -> list[TextColumn]:
    """A frame's index, and then its columns."""
    return _index_columns(frame) + [(str(h).strip(), texts(cells)) for h, cells in frame.items()]


def from_frame(name: str, frame: pd.DataFrame, named: Collection[str]) -> FileTable:
    """Columns are told apart as in a text file. A default index yields to a column of ids."""
    worded = _text_rows(frame)
    if worded.any():
        return _with_text_rows(from_frame(name, frame[~worded], named), frame[worded])
    headings = list(map(as_text, frame.columns))
    sides, numeric, converted = [], [], {}
    limits: Counter[str] = Counter()
    for position, (heading, kind) in enumerate(zip(headings, frame.dtypes, strict=True)):
        ids = position == 0 and is_corner(heading)
        fact = ids or is_fact(heading, named) or heading == "Unnamed: 0"
        fact |= isinstance(kind, pd.CategoricalDtype) and not is_feature(heading)
        if not fact and pd.api.types.is_numeric_dtype(kind):
            numeric.append(position)
            continue
        cells = texts(frame.iloc[:, position])
        if fact or (holds_text(cells) and not is_feature(heading)):
            sides.append((heading, cells))
        else:
            numeric.append(position)
            converted[position] = _numbers(name, heading, frame.index, cells)
            limits.update(cell for cell in cells if limit_value(cell) is not None)
    if not numeric or frame.empty:
        raise NotATable(f"{name} holds no column of numbers, so it is no feature table.")
    if converted:
        frame = frame.copy(deep=False)
        for position, numbers in converted.items():
            frame.isetitem(position, numbers)
    body = frame if len(numeric) == frame.shape[1] else frame.iloc[:, numeric]
    values: Any
    if all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in body.dtypes):
        values = _matrix(body.sparse.to_coo())
    else:
        plain = all(isinstance(kind, np.dtype) for kind in body.dtypes)
        values = compact(body.to_numpy() if plain else body.to_numpy(float, na_value=np.nan))
        values = values.astype(float)  # a copy, so that the caller's frame is never changed
    # Filtering a frame leaves gaps in a default index, which is still no list of ids.
    default = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    has_ids = any(len(set(cells)) == len(frame) for _, cells in sides[:1]) or any(
        holds_ids(heading) for heading, _ in sides
    )
    has_ranks = sum(rank_of(heading) is not None for heading, _ in sides) > 1
    if not (default and (has_ids or has_ranks)):
        sides = _index_columns(frame) + sides
    table = labelled(name, values, [headings[position] for position in numeric], sides, {})
    return replace(table, format="DataFrame", limits=limits)


def _text_rows(frame: pd.DataFrame) -> np.ndarray:
    """The rows of metadata, which transposing a frame leaves among those of numbers."""
    start = frame.iloc[:, :10]
    if start.shape[1] < 3 or any(map(pd.api.types.is_numeric_dtype, start.dtypes)):
        return np.zeros(len(frame), dtype=bool)
    rows = [texts(row) for row in start.to_numpy()]
    found = np.array([holds_text(row) and not any(map(is_number, row)) for row in rows], bool)
    return found & (sum(not holds_text(row) for row in rows) > len(rows) / 2)


def _with_text_rows(table: FileTable, rows: pd.DataFrame) -> FileTable:
    rows = rows.set_axis(texts(rows.columns), axis=1)
    headings = texts(rows.get(table.corner, rows.index))
    cells = map(texts, rows.loc[:, rows.columns.isin(table.columns)].to_numpy())
    return replace(table, column_facts=dict(zip(headings, cells, strict=True)))


def _numbers(name: str, heading: str, rows: pd.Index, cells: list[str]) -> np.ndarray:
    plain, limits = cell_values(cells, ".")
    for row, cell in zip(rows, cells, strict=True):
        if cell not in limits and cell not in DASHES and (is_text(cell) or "," in cell):
            raise InputError(
                f"{name}, row {str(row)!r}, column {heading!r}: {cell[:60]!r} is not a number. "
                "Correct the cell, or name the column in --metadata-columns."
            )
    return np.array([plain[cell] or "nan" for cell in cells], dtype=float)


def _matrix(values: Any) -> Matrix:
    if not sparse.issparse(values):
        return np.array(values, dtype=float)
    matrix = sparse.csr_array(values, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def from_anndata(name: str, data: Any, layer: str | None) -> FileTable:
    values = data.X if layer is None else data.layers.get(layer)
    if values is None:
        raise InputError(
            f"{name} has no matrix {layer or 'X'!r}. Give --sheet one of its layers: "
            f"{', '.join(data.layers) or 'it has none'}."
        )
    table = FileTable(name, "h5ad", _matrix(values), texts(data.obs_names), texts(data.var_names))
    samples, features = (
        {str(h): texts(cells) for h, cells in side.items()} for side in (data.obs, data.var)
    )
    return replace(table, row_facts=samples, column_facts=features, samples_in="rows")


def _biom_facts(entries: Iterable[Mapping[str, Any] | None] | None) -> Facts:
    listed = [entry or {} for entry in entries or ()]
    headings = dict.fromkeys(heading for entry in listed for heading in entry)
    return {heading: texts(entry.get(heading) for entry in listed) for heading in headings}


def from_biom(name: str, stored: Any) -> FileTable:
    rows, columns = (texts(stored.ids(axis)) for axis in ("observation", "sample"))
    features, samples = (_biom_facts(stored.metadata(axis=a)) for a in ("observation", "sample"))
    table = FileTable(name, "biom", _matrix(stored.matrix_data), rows, columns)
    return replace(table, row_facts=features, column_facts=samples, samples_in="columns")
