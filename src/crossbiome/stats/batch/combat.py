"""ComBat with parametric priors, as in the R package sva."""

import numpy as np

from crossbiome.stats.batch.cohort_fit import CohortFit
from crossbiome.stats.batch.shrinkage import shrunken_effects


def common_scale(fit: CohortFit, reference: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and spread. A feature that is constant in a cohort gets spread 0."""
    if reference is None:
        centre, variance = fit.pooled_level, fit.squares.sum(axis=0) / fit.sizes.sum(axis=0)
    else:
        centre, variance = fit.levels[reference], fit.squares[reference] / fit.sizes[reference]
    return centre, np.sqrt(variance) * fit.varies.all(axis=0)


def effects(
    fit: CohortFit, centre: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cohort's shift and scale."""
    variances = fit.squares / (fit.sizes - 1) / np.where(spread > 0, spread, 1) ** 2
    usable = fit.varies & (spread > 0) & (variances > 0)
    return shrunken_effects(fit, centre, spread, variances, usable)
