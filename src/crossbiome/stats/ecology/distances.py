"""Distances between samples."""

import numpy as np
from scipy import sparse

from crossbiome.data.units import Matrix, dense, without_zeros
from crossbiome.errors import choose
from crossbiome.execution.kernel import kernel
from crossbiome.execution.threads import thread_map

DISTANCES = {
    "bray-curtis": "Bray-Curtis",
    "jaccard": "Jaccard",
    "aitchison": "Aitchison",
    "euclidean": "Euclidean",
}

_ROWS = 256
_FEATURES = 2048
# Above this prevalence, a vectorised pass over all samples beats a visit to each carrier.
_COMMON = 0.15


def distance_matrix(values: Matrix, metric: str = "bray-curtis") -> np.ndarray:
    """All distances between the rows of a samples x features table, taken as it is.

    ``bray-curtis`` is Σ|x - y| / Σ(x + y), so pass relative abundances. ``jaccard`` is the share
    of the features in either sample that are not in both. ``aitchison`` is the Euclidean distance
    of centred log-ratios, after half the table's smallest positive value is added to every cell;
    features that no sample has are ignored. Only ``euclidean`` takes negative values.

    Examples
    --------
    >>> distance_matrix(np.array([[0.5, 0.5, 0], [0.5, 0.25, 0.25]]))
    array([[0.  , 0.25],
           [0.25, 0.  ]])
    """
    metric = choose(metric, DISTANCES, "distance")
    if metric == "euclidean":
        return _euclidean(values, np.zeros(values.shape[0]))
    table = without_zeros(values)
    if (table.data < 0).any():
        raise ValueError(f"The {metric} distance needs values that are not negative.")
    if metric == "aitchison":
        # Logs relative to the pseudocount's stay sparse, and the centring removes the shift.
        table = table[:, np.unique(table.indices)]
        table.data = np.log1p(2 * table.data / table.data.min())
        return _euclidean(table, table.sum(axis=1) / table.shape[1])
    if metric == "jaccard":
        table.data[:] = 1
    return _unshared(table, jaccard=metric == "jaccard")


def inner_products(distances: np.ndarray) -> np.ndarray:
    """-d²/2. For vectors that sum to zero, it acts as the samples' matrix of inner products."""
    inner = np.square(distances)
    inner *= -0.5
    return inner


def _euclidean(values: Matrix, offsets: np.ndarray) -> np.ndarray:
    """Distances of the rows after each has lost its offset."""
    n, features = values.shape
    squares = np.zeros((n, n))
    starts = range(0, n, _ROWS)
    for first in range(0, features, _FEATURES):
        block = dense(values[:, first : first + _FEATURES]) - offsets[:, None]
        block -= block.mean(axis=0)

        def add(start: int, block: np.ndarray = block) -> None:
            end = start + _ROWS
            squares[start:end, :end] += block[start:end] @ block[:end].T

        thread_map(add, starts)
    lengths = squares.diagonal().copy()
    for start in starts:
        end = start + _ROWS
        both = lengths[start:end, None] + lengths[:end]
        band = both - 2 * squares[start:end, :end]
        band[band < 1e-13 * both] = 0  # rounding error would part identical samples
        squares[start:end, :end] = np.sqrt(band)
    return _mirrored(squares)


def _unshared(table: sparse.csr_array, *, jaccard: bool) -> np.ndarray:
    n = table.shape[0]
    columns = table.tocsc()
    common = np.diff(columns.indptr) > _COMMON * n
    full = np.ascontiguousarray(columns[:, common].T.toarray())
    slots = np.where(common, common.cumsum() - 1, -1)
    rows, carriers = (
        (part.indptr.astype(np.uint64), part.indices.astype(np.uint32), part.data)
        for part in (table, columns)
    )
    totals = table.sum(axis=1)
    distances = np.zeros((n, n))

    def fill(start: int) -> None:
        end = min(start + _ROWS, n)
        _add_minima(distances, start, end, *rows, *carriers, slots, full)
        shared = distances[start:end, :end]
        whole = totals[start:end, None] + totals[:end]
        apart = whole - 2 * shared
        if jaccard:
            whole -= shared
        shared[:] = 0
        np.divide(apart, whole, out=shared, where=apart > 1e-13 * whole)

    thread_map(fill, range(0, n, _ROWS)[::-1])
    return _mirrored(distances)


@kernel
def _add_minima(
    shared: np.ndarray,
    start: int,
    end: int,
    row_ends: np.ndarray,
    row_features: np.ndarray,
    row_values: np.ndarray,
    column_ends: np.ndarray,
    column_samples: np.ndarray,
    column_values: np.ndarray,
    slots: np.ndarray,
    full: np.ndarray,
) -> None:
    """Σ min(x, y) of each of these samples with every earlier one, over the features it has."""
    for i in range(start, end):
        sums = shared[i]
        for entry in range(row_ends[i], row_ends[i + 1]):
            feature, value = row_features[entry], row_values[entry]
            if slots[feature] >= 0:
                others = full[slots[feature]]
                for j in range(i):
                    sums[j] += others[j] if others[j] < value else value
            else:
                for other in range(column_ends[feature], column_ends[feature + 1]):
                    j = column_samples[other]
                    if j >= i:
                        break
                    sums[j] += min(value, column_values[other])


def _mirrored(matrix: np.ndarray) -> np.ndarray:
    """Copy what lies below the diagonal to above it, in place, and zero the diagonal."""
    for start in range(0, len(matrix), _ROWS):
        band = slice(start, start + _ROWS)
        below = np.tril(matrix[band, band], -1)
        matrix[band, band] = below + below.T
        matrix[:start, band] = matrix[band, :start].T
    return matrix
