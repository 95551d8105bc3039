"""Distances from new samples to stored ones. Each row's answer depends on that row alone."""

from collections.abc import Iterator

import numpy as np

from crossbiome.execution.kernel import kernel

_CELLS_PER_BLOCK = 4_000_000
# This many stored samples stay in the processor's cache while the queries pass over them.
_TILE = 64
# Where under this share of the values lie above their feature's floor, visiting just those beats
# a matrix product. Zeros stay at the floor under any transform that works feature by feature.
_SPARSE = 0.2


def power_distances(queries: np.ndarray, stored: np.ndarray, power: int) -> Iterator[np.ndarray]:
    """``sum(|query - stored| ** power)``, for a power of 1 or 2, as blocks of query rows."""
    stored = np.ascontiguousarray(stored, np.float64)
    for block in _blocks(queries, stored):
        yield _power_distances(block, stored, bool(power == 2), _TILE)


def nearest(queries: np.ndarray, stored: np.ndarray, count: int, power: int = 2) -> np.ndarray:
    """Queries x ``count`` positions in ``stored``, ascending. Ties go to the earlier one."""
    found = []
    for block in _blocks(queries, stored):
        if power == 2:
            chosen = _shortlist(block, stored, count)
        else:
            chosen = np.zeros((len(block), len(stored)), bool)
        unsettled = chosen.sum(axis=1) != count
        if unsettled.any():
            (distances,) = power_distances(block[unsettled], stored, power)
            chosen[unsettled] = _smallest(distances, count)
        found.append(np.flatnonzero(chosen) % len(stored))
    return np.concatenate(found).reshape(len(queries), count)


def _blocks(queries: np.ndarray, stored: np.ndarray) -> Iterator[np.ndarray]:
    if stored.ndim != 2 or stored.shape[1] != queries.shape[1]:
        raise ValueError(f"Cannot compare samples of shapes {queries.shape} and {stored.shape}.")
    rows = max(1, _CELLS_PER_BLOCK // max(1, len(stored)))
    for start in range(0, len(queries), rows):
        yield np.ascontiguousarray(queries[start : start + rows], np.float64)


def _shortlist(queries: np.ndarray, stored: np.ndarray, count: int) -> np.ndarray:
    """Marks all that could be among the nearest, given the rounding of a fast matrix product."""
    floor = stored[:_TILE].min(axis=0)
    if (stored[:_TILE] != floor).mean() < _SPARSE:
        queries = queries - floor
        lengths, products = _raised_products(
            np.ascontiguousarray(stored, np.float64), floor, np.ascontiguousarray(queries.T)
        )
        rough = np.ascontiguousarray(products.T)
    else:
        lengths, rough = np.vecdot(stored, stored), queries @ stored.T
    np.subtract(lengths / 2, rough, out=rough)
    precision = 4 * (stored.shape[1] + 4) * np.finfo(float).eps
    slack = precision * (np.vecdot(queries, queries) + lengths.max())
    return rough <= _kth(rough, count) + slack[:, None]


@kernel
def _raised_products(
    stored: np.ndarray, floor: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the rows of ``stored - floor``: the squared lengths, and the products with ``columns``."""
    lengths, products = np.zeros(len(stored)), np.zeros((len(stored), columns.shape[1]))
    raised, heights = np.zeros(len(floor) + 4, np.uint64), np.zeros(len(floor) + 4)
    for i in range(len(stored)):
        row, sums, count = stored[i], products[i], np.uint64(0)
        for j in range(len(floor)):  # without a branch, which could not be predicted
            raised[count] = j
            count += np.uint64(row[j] != floor[j])
        length = 0.0
        for at in range(count):
            heights[at] = row[raised[at]] - floor[raised[at]]
            length += heights[at] ** 2
        lengths[i] = length
        for at in range(np.int64(count), np.int64(count) + 4):  # four are summed at a time
            heights[at] = 0.0
        for at in range(0, count, 4):
            h0, h1, h2, h3 = heights[at], heights[at + 1], heights[at + 2], heights[at + 3]
            c0, c1 = columns[raised[at]], columns[raised[at + 1]]
            c2, c3 = columns[raised[at + 2]], columns[raised[at + 3]]
            for k in range(len(sums)):
                sums[k] += (h0 * c0[k] + h1 * c1[k]) + (h2 * c2[k] + h3 * c3[k])
    return lengths, products


def _smallest(distances: np.ndarray, count: int) -> np.ndarray:
    furthest = _kth(distances, count)
    nearer, tied = distances < furthest, distances == furthest
    return nearer | (tied & (tied.cumsum(axis=1) <= count - nearer.sum(axis=1, keepdims=True)))


def _kth(distances: np.ndarray, count: int) -> np.ndarray:
    return np.partition(distances, count - 1, axis=1)[:, count - 1, None]


@kernel
def _power_distances(
    queries: np.ndarray, stored: np.ndarray, squared: bool, width: int
) -> np.ndarray:
    """Stored samples lie side by side, so the sums vectorise without changing their order."""
    features = stored.shape[1]
    distances = np.empty((len(queries), len(stored)))
    # Four features are summed at a time; the padding is zero on both sides.
    padded = -(-features // 4) * 4
    tile, query, sums = np.zeros((padded, width)), np.zeros(padded), np.empty(width)
    for first in range(0, len(stored), width):
        filled = min(width, len(stored) - first)
        for k in range(filled):
            for j in range(features):
                tile[j, k] = stored[first + k, j]
        for i in range(len(queries)):
            for j in range(features):
                query[j] = queries[i, j]
            sums[:] = 0.0
            for j in range(0, padded, 4):
                q0, q1, q2, q3 = query[j], query[j + 1], query[j + 2], query[j + 3]
                t0, t1, t2, t3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
                for k in range(width):
                    a, b, c, d = t0[k] - q0, t1[k] - q1, t2[k] - q2, t3[k] - q3
                    if squared:
                        sums[k] += (a * a + b * b) + (c * c + d * d)
                    else:
                        sums[k] += (abs(a) + abs(b)) + (abs(c) + abs(d))
            for k in range(filled):
                distances[i, first + k] = sums[k]
    return distances
