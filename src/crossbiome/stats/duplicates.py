"""Samples that are in a table twice, found from their values alone.

No fixed distance can tell a copy from a look-alike, since two infants may be closer than two runs
of one adult's stool. A copy is known by standing apart: it is far nearer to its twin than either
is to anyone else, over many features at once. Replicate flasks or mice stand apart in that way too,
but there it is the rule of the table, and they differ by more than counting noise.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse, special

from crossbiome.data.units import Matrix, dense, scale_rows
from crossbiome.stats.missing import filled, has_missing

_Profiles = Callable[[np.ndarray], Matrix]

_NEIGHBOURS = 5  # the last sets the scale, so up to five near copies of a sample are found
_SKETCH_WIDTH = 256
_BLOCK_CELLS = 250_000
_CANDIDATE_RATIO, _CANDIDATE_RATIO_REPROFILED = 0.7, 0.85
_RATIO, _RATIO_ACROSS_GROUPS, _RATIO_REPROFILED = 0.25, 0.3, 0.6
_COMMON_SHARE, _SMALLEST_GROUP = 0.9, 20
_TYPICAL_CHANGE = 0.08
_USUAL_GAP = 0.4  # of the cohort's median distance to the nearest sample
_SLIGHT, _NOISE_P, _FEWEST_READS = 0.04, 0.01, 10
_EVIDENCE, _SMALLEST_RATIO = 40.0, 0.01
_ALL_PAIRS_UP_TO = 3000
_LEAF, _TREES = 600, 8


def near_duplicates(
    values: Matrix, *, abundances: bool = True, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """The `close_pairs` that are the same sample, or all but."""
    pairs = close_pairs(values, abundances=abundances, groups=groups)
    return pairs[pairs.pop("copy")].reset_index(drop=True)


def close_pairs(
    values: Matrix, *, abundances: bool = True, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """Pairs of rows that are copies of one sample, or replicates of a design.

    Parameters
    ----------
    values
        Samples x features. Abundances may be sparse, and each row may be in any units.
    abundances
        False for concentrations and unbounded values, which may hold NaN.
    groups
        Each row's cohort. A sample that two cohorts share may have been sequenced or profiled
        anew, so such a pair need not agree as closely, feature by feature.

    Returns
    -------
    ``first`` < ``second`` (row positions); ``distance``, from 0 to 1; ``ratio``, that distance
    over the distance to unrelated neighbours; and ``copy``, which is false for replicates.
    """
    pairs = _search(values, abundances, groups, reprofiled=False)
    common = _common_features(values, groups) if abundances and groups is not None else None
    if common is None:
        return pairs
    more = _search(values[:, common], abundances, groups, reprofiled=True)
    pairs = pd.concat([pairs, more]).drop_duplicates(["first", "second"])
    return pairs.sort_values(["first", "second"], ignore_index=True)


def _common_features(values: Matrix, groups: np.ndarray) -> np.ndarray | None:
    """The features that all sizeable groups have, if much of some group lies outside them.

    That is the mark of different profilers, whose own names would hide a sample that both saw.
    """
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.maximum(values.sum(axis=1), 1e-300)
    weights = sparse.csr_array((1 / (totals * sizes[codes]), (codes, np.arange(len(codes)))))
    large = np.flatnonzero(sizes >= _SMALLEST_GROUP)
    if len(large) < 2:
        return None
    means = dense(weights[large] @ values)
    common = np.flatnonzero((means > 0).all(axis=0))
    return common if len(common) and means[:, common].sum(axis=1).min() < _COMMON_SHARE else None


def _search(
    values: Matrix, abundances: bool, groups: np.ndarray | None, *, reprofiled: bool
) -> pd.DataFrame:
    pairs = pd.DataFrame({"first": [], "second": []}, dtype=np.intp)
    pairs = pairs.assign(distance=0.0, ratio=0.0, copy=False)
    if values.shape[0] < 2:
        return pairs
    profiles = _root_shares(values) if abundances else _standard_scores(dense(values))
    stored = values.size // values.shape[0]  # of a sparse table, the non-zero cells
    step = max(1, _BLOCK_CELLS // max(stored, 1))
    sketch = _sketch(profiles, values.shape, step)
    neighbours, gaps = nearest_neighbours(sketch, min(_NEIGHBOURS, values.shape[0] - 1))
    nearness = _CANDIDATE_RATIO_REPROFILED if reprofiled else _CANDIDATE_RATIO
    first, second = _candidates(neighbours, gaps, nearness)
    if not len(first):
        return pairs

    def distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
        parts = [
            _distance(profiles(these[part]), profiles(those[part]))
            for part in _blocks(len(these), step)
        ]
        return np.concatenate(parts)

    # Capping at the usual scale keeps two samples of an outlying cohort from passing as twins.
    typical = np.argsort(gaps[:, -1])[max(0, len(gaps) // 2 - 15) :][:31]
    scales = [distances(rows, neighbours[rows, -1]) for rows in (first, second, typical)]
    scale = np.minimum(np.minimum(scales[0], scales[1]), np.median(scales[2]))
    distance = distances(first, second)
    ratio = np.where(distance < 1e-9, 0, distance / np.maximum(scale, 1e-9))
    pairs = pd.DataFrame({"first": first, "second": second, "distance": distance, "ratio": ratio})
    groups = np.zeros(values.shape[0]) if groups is None else groups
    across = groups[first] != groups[second]
    close = ratio <= np.where(across, _RATIO_ACROSS_GROUPS, _RATIO)
    if reprofiled:
        close = across & (ratio <= _RATIO_REPROFILED)
    copy, slight = close.copy(), ratio <= _SLIGHT
    for k in np.flatnonzero(close):
        pair = dense(values[[first[k], second[k]]])
        close[k] = copy[k] = _beyond_chance(pair, ratio[k])
        if close[k] and abundances and not across[k]:
            change = _typical_change(pair)
            copy[k] = change <= _TYPICAL_CHANGE
            slight[k] = change <= _SLIGHT or _is_counting_noise(pair)
    # Where most samples of a cohort have a neighbour about as near, that is its design.
    nearest = pd.Series(gaps[:, 0]).groupby(groups).transform("quantile", 0.5, "lower").to_numpy()
    gap = np.linalg.norm(sketch[first] - sketch[second], axis=1)
    usual = close & ~across & (gap > _USUAL_GAP * nearest[first])
    for group in set(groups[first[usual]]):
        members = usual & (groups[first] == group)
        copy[members] = slight[members].mean() > 0.5
    return pairs.assign(copy=copy)[close & (copy | usual)].reset_index(drop=True)


def _root_shares(values: Matrix) -> _Profiles:
    """Square roots of shares, which give rare and common features similar counting noise."""

    def profiles(rows: np.ndarray) -> Matrix:
        block = values[rows]
        totals = block.sum(axis=1)
        return np.sqrt(scale_rows(block, 1 / np.where(totals > 0, totals, 1)))

    return profiles


def _standard_scores(values: np.ndarray) -> _Profiles:
    """Features on one scale; then each sample centred and scaled, as in a correlation."""
    if has_missing(values):  # the mean scores 0, so that shared gaps make no likeness
        values = dense(filled(values, np.ma.masked_invalid(values).mean(axis=0).filled(0)))
    mean, spread = values.mean(axis=0), np.zeros(values.shape[1])
    for rows in _blocks(len(values), 256):
        spread += ((values[rows] - mean) ** 2).sum(axis=0)
    weight = np.divide(1, np.sqrt(spread), out=np.zeros_like(spread), where=np.ptp(values, 0) > 0)

    def profiles(rows: np.ndarray) -> np.ndarray:
        scores = (values[rows] - mean) * weight
        scores -= scores.mean(axis=1, keepdims=True)
        return scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)

    return profiles


def _blocks(length: int, step: int) -> Iterator[np.ndarray]:
    return (np.arange(start, min(start + step, length)) for start in range(0, length, step))


def _sketch(profiles: _Profiles, shape: tuple[int, ...], step: int) -> np.ndarray:
    """Sum the features, with random signs, into few columns. Distances roughly survive."""
    generator, features = np.random.default_rng(0), shape[1]
    columns = generator.permutation(features) % _SKETCH_WIDTH
    fold = sparse.csr_array(
        (generator.choice([-1.0, 1.0], features), (np.arange(features), columns))
    )
    parts = [dense(profiles(rows) @ fold).astype(np.float32) for rows in _blocks(shape[0], step)]
    return np.vstack(parts)


def _candidates(
    neighbours: np.ndarray, gaps: np.ndarray, nearness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs that look close enough in the sketch to be measured in full."""
    scale = np.minimum(gaps[:, -1], np.median(gaps[:, -1]))
    limit = nearness * np.minimum(scale[:, None], scale[neighbours])
    rows, ranks = np.nonzero(gaps <= np.maximum(limit, 0.003))  # rounding leaves copies apart
    first, second = np.unique(np.sort([rows, neighbours[rows, ranks]], axis=0), axis=1)
    return first, second


def _distance(these: Matrix, those: Matrix) -> np.ndarray:
    """Bray-Curtis, row by row."""
    whole = abs(these).sum(axis=1) + abs(those).sum(axis=1)
    return abs(these - those).sum(axis=1) / np.maximum(whole, 1e-300)


def _beyond_chance(pair: np.ndarray, ratio: float) -> bool:
    """Whether a close pair agrees on too many values for chance."""
    shared = pair[:, (abs(pair) > 0).all(axis=0)]
    # Counting distinct values discounts shallow samples, whose ones and twos agree by chance.
    distinct = min(len(np.unique(row)) for row in shared)
    return bool(-distinct * np.log(max(ratio, _SMALLEST_RATIO)) >= _EVIDENCE)


def _typical_change(pair: np.ndarray) -> float:
    """The median absolute deviation of the log ratios of the abundances that both have."""
    first, second = np.log(pair[:, (pair > 0).all(axis=0)])
    change = first - second
    return float(np.median(np.abs(change - np.median(change))))


def _is_counting_noise(pair: np.ndarray) -> bool:
    """Whether two rows are counts that a chi-squared test takes for draws from one library."""
    counts = pair[:, pair.sum(axis=0) >= _FEWEST_READS]
    if (pair != np.rint(pair)).any() or counts.shape[1] < 2 or not counts.any(axis=1).all():
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(special.chdtrc(counts.shape[1] - 1, statistic) > _NOISE_P)


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ``count`` nearest other rows and their Euclidean distances, nearest first.

    Exact up to 3,000 rows. Beyond that, random projection trees take near-linear time and can miss
    a neighbour; the closer it is, the less likely that becomes. ``count`` must be below the number
    of rows, and below 300.
    """
    rows = np.arange(len(points))
    if len(points) <= _ALL_PAIRS_UP_TO:
        return _search_leaves(points, [rows], count)
    generator = np.random.default_rng(0)
    searches = [
        _search_leaves(points, list(_leaves(points, rows, generator)), count) for _ in range(_TREES)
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


def _search_leaves(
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
