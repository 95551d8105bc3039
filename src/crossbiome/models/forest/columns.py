"""The training table in the form that the tree builder reads: every feature sorted once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crossbiome.data.units import Matrix

_CHUNK_CELLS = 1 << 18  # sorted at a time; bounds the temporary arrays
_LOOKUP_BYTES = 1 << 29
_MOST_BITS = 1 << 13
_SHORT_LIST = 24  # scanning so few entries always beats looking them up


class SortedColumns(NamedTuple):
    """A feature's samples at its ``floor`` (for abundances, the zeros) form one unlisted block.

    Its other samples are the entries ``start[f]:start[f + 1]`` of ``rows`` and ``values``, largest
    value first. ``lookup[slot[f], row]`` is one more than that row's place among them, and 0 for
    the block. Features with a ``slot`` of -1 have no such table.

    ``present[row]`` has a bit for each feature that is above its floor. It has no columns where it
    would save no time.
    """

    start: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    floor: np.ndarray
    slot: np.ndarray
    lookup: np.ndarray
    present: np.ndarray


def sort_columns(X: Matrix) -> SortedColumns:
    """Values are compared as float32, as in scikit-learn."""
    n_rows, n_features = X.shape
    row_type = np.uint16 if n_rows < 1 << 16 else np.uint32
    floors, lengths = [], []
    # Pages that are never written cost nothing, and growing these in pieces would double them.
    room = X.size if not sparse.issparse(X) or X.min() >= 0 else n_rows * n_features
    rows, values, filled = np.empty(room, row_type), np.empty(room, np.float32), 0
    row_bits = n_rows.bit_length()
    for floor, feature, row, value in _entries(X):
        # Sorting one packed integer is fastest, and breaks ties the same way everywhere.
        packed = feature.astype(np.int64) << 32 | _flip((value + np.float32(0)).view(np.uint32))
        packed = np.sort(packed << row_bits | row)
        run = slice(filled, filled + len(packed))
        rows[run] = packed & (1 << row_bits) - 1
        values[run] = _flip((packed >> row_bits).astype(np.uint32)).view(np.float32)
        filled = run.stop
        floors.append(floor)
        lengths.append(np.bincount(feature, minlength=len(floor)))
    length = np.concatenate(lengths)
    start = np.concatenate([[0], np.cumsum(length)])

    affordable = _LOOKUP_BYTES // (n_rows * rows.itemsize)
    longest = np.argsort(-length, kind="stable")[: min(affordable, (length > _SHORT_LIST).sum())]
    slot = np.full(n_features, -1)
    slot[longest] = np.arange(len(longest))
    lookup = np.zeros((len(longest), n_rows), row_type)
    places = np.arange(1, n_rows + 1, dtype=row_type)
    for table, f in zip(lookup, longest, strict=True):
        table[rows[start[f] : start[f + 1]]] = places[: length[f]]
    floor = np.concatenate(floors)

    worthwhile = filled < n_rows * n_features / 2 and n_features <= _MOST_BITS
    present = np.zeros((n_rows, -(-n_features // 64) if worthwhile else 0), np.uint64)
    for word in range(present.shape[1]):
        in_word = length[64 * word : 64 * word + 64]
        bits = np.repeat(np.uint64(1) << np.arange(len(in_word), dtype=np.uint64), in_word)
        np.add.at(present[:, word], rows[start[64 * word] :][: len(bits)], bits)
    return SortedColumns(start, rows[:filled], values[:filled], floor, slot, lookup, present)


def _entries(X: Matrix) -> Iterator[tuple[np.ndarray, ...]]:
    """For each run of features: their floors, and the feature, row and value of all above it."""
    if sparse.issparse(X):
        X = sparse.csc_array(X, dtype=np.float32, copy=True)
        X.sum_duplicates()
        if X.min() >= 0:
            X.eliminate_zeros()
            numbered = 1 << 31 - X.shape[0].bit_length()  # as many as the packed integer can hold
            width = min(numbered, max(8, _CHUNK_CELLS * X.shape[1] // max(X.nnz, 1)))
            for first in range(0, X.shape[1], width):
                part = X[:, first : first + width].tocoo()
                yield np.zeros(part.shape[1], np.float32), part.col, part.row, part.data
            return
    width = max(8, _CHUNK_CELLS // X.shape[0])
    for first in range(0, X.shape[1], width):
        part = X[:, first : first + width]
        chunk = np.ascontiguousarray(
            (part if isinstance(part, np.ndarray) else part.toarray()).T, dtype=np.float32
        )
        floor = chunk.min(axis=1)
        cells = np.flatnonzero(chunk > floor[:, None])
        feature = cells // X.shape[0]
        yield floor, feature, cells - feature * X.shape[0], chunk.ravel()[cells]


def _flip(bits: np.ndarray) -> np.ndarray:
    """Turns the bits of float32 values into integers of the opposite order, and back."""
    return np.where(bits >> 31, bits, bits ^ np.uint32(0x7FFFFFFF))
