"""The search for one variance component, for many problems at once."""

from collections.abc import Callable

import numpy as np

_GRID_POINTS = 14
_REFINEMENTS = 32
_GOLDEN = (np.sqrt(5) - 1) / 2


def best_variance(
    deviance: Callable[[np.ndarray], np.ndarray], small: np.ndarray, largest: np.ndarray
) -> np.ndarray:
    """For each problem, the variance in [0, ``largest``] at which ``deviance`` is least.

    The search is linear below ``small`` and logarithmic above it. A grid finds the best basin,
    since a restricted likelihood can have two, and golden sections refine it. Unlike Fisher
    scoring, this cannot fail to converge.
    """

    def at(position: np.ndarray) -> np.ndarray:
        return np.nan_to_num(deviance(small * np.expm1(position)), nan=np.inf)

    step = np.log1p(largest / small) / (_GRID_POINTS - 1)
    grid = np.array([at(point * step) for point in range(_GRID_POINTS)])
    best = grid.argmin(axis=0)
    # The bracket runs from `near` to `far`, either way round, and `inner` is its best point.
    near, far = np.maximum(best - 1, 0) * step, np.minimum(best + 1, _GRID_POINTS - 1) * step
    inner = far + _GOLDEN * (near - far)
    least = at(inner)
    for _ in range(_REFINEMENTS):
        trial = near + _GOLDEN * (far - near)
        value = at(trial)
        better = value < least
        near, far = np.where(better, inner, trial), np.where(better, far, near)
        inner, least = np.where(better, trial, inner), np.minimum(value, least)
    return np.where(grid[0] <= least, 0.0, small * np.expm1(inner))
