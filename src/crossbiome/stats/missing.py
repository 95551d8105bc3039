"""Tables with values that were not measured (NaN). A zero is a measurement."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from crossbiome.data.units import Matrix, dense

UNMEASURED = "measured in too few samples for the model"


def has_missing(values: Matrix) -> bool:
    stored = values.data if isinstance(values, sparse.csr_array) else values
    return bool(stored.size and np.isnan(stored.min()))


def missing_counts(values: Matrix, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """How many of these samples lack each feature."""
    if not has_missing(values):
        return np.zeros(values.shape[1], dtype=int)
    return np.isnan(dense(values))[rows].sum(axis=0)


def missing_patterns(
    values: Matrix, rows: np.ndarray | slice = slice(None)
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each mask of measured ``rows``, with the positions of the features that share it."""
    if not has_missing(values):
        if values.shape[1]:
            yield np.ones(values.shape[0], dtype=bool)[rows], np.arange(values.shape[1])
        return
    measured = np.ascontiguousarray(~np.isnan(dense(values))[rows].T)
    sharing: dict[bytes, list[int]] = {}
    for position, mask in enumerate(measured):
        sharing.setdefault(mask.tobytes(), []).append(position)
    for positions in sharing.values():
        yield measured[positions[0]], np.array(positions)


def prevalence(values: Matrix, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Of the ``rows`` in which each feature was measured, the share where it is not zero."""
    present, missing = (values != 0)[rows], missing_counts(values, rows)
    return (present.sum(axis=0) - missing) / np.maximum(present.shape[0] - missing, 1)


def medians(values: Matrix) -> np.ndarray:
    """Of each feature's measured values; 0 where it has none."""
    table = dense(values)
    return np.nanmedian(np.where(np.isnan(table).all(axis=0), 0, table), axis=0)


def filled(values: Matrix, fill: np.ndarray | None = None) -> Matrix:
    """With each feature's ``fill``, by default its median, in place of its missing values."""
    if not has_missing(values):
        return values
    fill = medians(values) if fill is None else fill
    return np.where(np.isnan(table := dense(values)), fill, table)
