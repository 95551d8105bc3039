"""Ranks of many features at once."""

import numpy as np


def centred_ranks(
    values: np.ndarray, weights: np.ndarray | None = None, *, tolerance: float = 1e-14
) -> np.ndarray:
    """For each value, the share of its column that is smaller less the share that is larger.

    Without ``weights`` (one a sample) this is ``(2 * midrank - n - 1) / n``. Values within a
    relative ``tolerance`` are tied, because equal shares of unequal totals round differently.
    """
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    starts = np.ones(columns.shape, dtype=bool)
    starts[:, 1:] = ordered[:, 1:] > ordered[:, :-1] + tolerance * np.abs(ordered[:, :-1])
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    if weights is None:
        total, tied, below = len(values), lengths, first % len(values)
    else:
        carried = weights[order]
        total, tied = weights.sum(), np.add.reduceat(carried.ravel(), first)
        below = (np.cumsum(carried, axis=1) - carried).ravel()[first]
    scores = np.repeat((2 * below + tied - total) / total, lengths).reshape(columns.shape)
    ranks = np.empty(columns.shape)
    np.put_along_axis(ranks, order, scores, axis=1)
    return ranks.T
