"""Nearest neighbours in near-linear time, by random projection trees."""

from collections.abc import Iterator

import numpy as np

_ALL_PAIRS_UP_TO = 3000
_LEAF, _TREES = 600, 8


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ``count`` nearest other rows and their Euclidean distances, nearest first.

    Exact up to 3,000 rows. Beyond that a neighbour can be missed, and the closer it is, the less
    likely that becomes. ``count`` must be below the number of rows, and below 300.
    """
    rows = np.arange(len(points))
    if len(points) <= _ALL_PAIRS_UP_TO:
        return _search(points, [rows], count)
    generator = np.random.default_rng(0)
    searches = [
        _search(points, list(_leaves(points, rows, generator)), count) for _ in range(_TREES)
    ]
    neighbours, distances = (np.hstack(parts) for parts in zip(*searches, strict=True))
    neighbours, distances = _in_order(neighbours, neighbours, distances)
    distances[:, 1:][neighbours[:, 1:] == neighbours[:, :-1]] = np.inf  # found by several trees
    neighbours, distances = _in_order(distances, neighbours, distances)
    return neighbours[:, :count], distances[:, :count]


def _leaves(
    points: np.ndarray, rows: np.ndarray, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halve the rows along random directions until the groups are small."""
    if len(rows) <= _LEAF:
        yield rows
        return
    direction = generator.standard_normal(points.shape[1], dtype=np.float32)
    for half in np.array_split(rows[np.argsort(points[rows] @ direction)], 2):
        yield from _leaves(points, half, generator)


def _search(
    points: np.ndarray, groups: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Compare all pairs within each group."""
    neighbours = np.empty((len(points), count), dtype=np.intp)
    distances = np.empty((len(points), count), dtype=np.float32)
    for rows in groups:
        centred = (points[rows] - points[rows].mean(axis=0)).astype(np.float32)
        half_norms = (centred**2).sum(axis=1) / 2
        gaps = centred @ centred.T
        np.subtract(half_norms, gaps, out=gaps)
        np.fill_diagonal(gaps, np.inf)
        each = np.arange(len(rows))
        for rank in range(count):  # for so few, quicker than partitioning
            nearest = gaps.argmin(axis=1)
            neighbours[rows, rank] = rows[nearest]
            distances[rows, rank] = np.sqrt(2 * np.maximum(gaps[each, nearest] + half_norms, 0))
            gaps[each, nearest] = np.inf
    return neighbours, distances


def _in_order(key: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(key, axis=1, kind="stable")
    return [np.take_along_axis(array, order, axis=1) for array in arrays]
