"""Linear quantile regression at a rising sequence of quantiles, by the simplex method.

A solution passes through as many samples as there are coefficients. Each quantile starts from the
last one's samples, and exchanges a few of them.
"""

import numpy as np

from crossbiome.execution.kernel import kernel

_NEGLIGIBLE = 1e-9
# A move passes at most this many samples, so that finding them takes one sweep.
_MOST_PASSED = 12
_MOST_MOVES_A_COEFFICIENT = 1000


def fit_quantiles(
    y: np.ndarray, group: np.ndarray, groups: int, covariates: np.ndarray, taus: np.ndarray
) -> np.ndarray:
    """Coefficients x quantiles: a level for each of the ``groups``, then the covariates' slopes.

    ``covariates`` is samples x columns, on a scale near 1. The level of a group without samples,
    and the slope of a column that follows from the groups and the columns before it, are 0.
    """
    # Ties could make the exchanges go round in a circle.
    untied = y + _NEGLIGIBLE * np.random.default_rng(0).random(len(y))
    columns = np.ascontiguousarray(covariates.T)
    return _follow_path(y, untied, group, groups, columns, taus)


@kernel
def _follow_path(
    y: np.ndarray,
    residual: np.ndarray,
    group: np.ndarray,
    groups: int,
    columns: np.ndarray,
    taus: np.ndarray,
) -> np.ndarray:
    """``edges[k]`` changes the coefficients so that, of the ``basis``, only sample k's fit moves.

    A basis entry of -1 holds its coefficient at 0. ``side`` is the sign of a sample's residual,
    and 0 in the basis. ``sums`` has the design's column sums for the sides -1, 0 and 1.
    """
    size = groups + len(columns)
    basis, edges = np.empty(size, np.int64), np.zeros((size, size))
    side, sums, change = np.empty(len(y), np.int64), np.zeros((3, size)), np.empty(len(y))
    for k in range(size):
        basis[k], edges[k, k] = -1, 1.0
    for i in range(len(y)):
        side[i] = 1 if residual[i] >= 0 else -1
        _tally(sums[side[i] + 1], i, 1.0, group, groups, columns)

    coefficients = np.zeros((size, len(taus)))
    for t in range(len(taus)):
        for move in range(_MOST_MOVES_A_COEFFICIENT * size + len(y)):
            filling = move if t == 0 and move < size else -1
            k, sign, slope = _steepest_edge(edges, basis, sums, taus[t], filling)
            if k < 0:
                break
            for i in range(len(y)):
                change[i] = sign * edges[k, group[i]]
            for j in range(len(columns)):
                amount = sign * edges[k, groups + j]
                for i in range(len(y)):
                    change[i] += amount * columns[j, i]
            passed, count = _line_search(residual, change, side, slope)
            if count == 0:
                continue
            entering = passed[count - 1]
            length = residual[entering] / change[entering]
            for i in range(len(y)):
                residual[i] -= length * change[i]
            passed[count] = basis[k]
            for place in range(count + (basis[k] >= 0)):
                i = passed[place]
                _tally(sums[side[i] + 1], i, -1.0, group, groups, columns)
                side[i] = 0 if i == entering else -sign if place == count else -side[i]
                _tally(sums[side[i] + 1], i, 1.0, group, groups, columns)
            basis[k] = entering
            _exchange(edges, k, group[entering], groups, columns[:, entering])
        for k in range(size):
            if basis[k] >= 0:
                for j in range(size):
                    coefficients[j, t] += edges[k, j] * y[basis[k]]
    return coefficients


@kernel
def _tally(
    sums: np.ndarray, i: int, weight: float, group: np.ndarray, groups: int, columns: np.ndarray
) -> None:
    sums[group[i]] += weight
    for j in range(len(columns)):
        sums[groups + j] += weight * columns[j, i]


@kernel
def _steepest_edge(
    edges: np.ndarray, basis: np.ndarray, sums: np.ndarray, tau: float, filling: int
) -> tuple[int, int, float]:
    """The edge, direction and slope in which the loss falls fastest; edge -1 at the optimum."""
    best, direction, steepest = -1, 1, -_NEGLIGIBLE
    for k in range(len(basis)):
        slope = 0.0
        for j in range(len(basis)):
            slope += edges[k, j] * ((1 - tau) * sums[0, j] - tau * sums[2, j])
        if k == filling:
            return k, 1 if slope < 0 else -1, -abs(slope)
        if basis[k] >= 0 and slope + 1 - tau < steepest:
            best, direction, steepest = k, 1, slope + 1 - tau
        if basis[k] >= 0 and tau - slope < steepest:
            best, direction, steepest = k, -1, tau - slope
    return best, direction, steepest


@kernel
def _line_search(
    residual: np.ndarray, change: np.ndarray, side: np.ndarray, slope: float
) -> tuple[np.ndarray, int]:
    """The samples that the fit meets in turn until the loss stops falling, and their number."""
    met, distances = np.empty(_MOST_PASSED + 1, np.int64), np.empty(_MOST_PASSED + 1)
    count, furthest = 0, 1e300
    for i in range(len(residual)):
        speed = side[i] * change[i]
        if (speed > _NEGLIGIBLE) & (side[i] * residual[i] < furthest * speed):
            distance, place = residual[i] / change[i], count
            while place > 0 and distances[place - 1] > distance:
                met[place], distances[place] = met[place - 1], distances[place - 1]
                place -= 1
            met[place], distances[place] = i, distance
            count = min(count + 1, _MOST_PASSED)
            if count == _MOST_PASSED:
                furthest = distances[count - 1]
    for place in range(count):
        slope += abs(change[met[place]])
        if slope >= -_NEGLIGIBLE:
            return met, place + 1
    return met, count


@kernel
def _exchange(edges: np.ndarray, k: int, group: int, groups: int, covariates: np.ndarray) -> None:
    """Update the edges for a new sample at place ``k`` of the basis."""
    moves = np.empty(len(edges))
    for m in range(len(edges)):
        moves[m] = edges[m, group]
        for j in range(len(covariates)):
            moves[m] += edges[m, groups + j] * covariates[j]
    for j in range(len(edges)):
        scaled = edges[k, j] / moves[k]
        for m in range(len(edges)):
            edges[m, j] -= moves[m] * scaled
        edges[k, j] = scaled
