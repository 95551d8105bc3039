"""MMUPHin's ``adjust_batch``: ComBat on the logarithms of the abundances that are not zero."""

import numpy as np

from crossbiome.stats.batch.cohort_fit import CohortFit
from crossbiome.stats.batch.shrinkage import shrunken_effects

# A spread below this, in log2 units, is rounding error.
_NO_SPREAD = 1e-8


def choose_pseudocount(abundances: np.ndarray) -> float:
    """Half the smallest value above zero."""
    return float(abundances.min(where=abundances > 0, initial=abundances.max() or 1.0)) / 2


def to_logs(abundances: np.ndarray, pseudocount: float) -> np.ndarray:
    raised = abundances + pseudocount
    return np.log2(raised / raised.sum(axis=1, keepdims=True))


def from_logs(logs: np.ndarray, abundances: np.ndarray) -> np.ndarray:
    """Corrected logarithms as abundances, with the zeros and the totals of the given ones."""
    values = np.exp2(logs, where=abundances > 0, out=np.zeros(logs.shape))
    totals = values.sum(axis=1, keepdims=True)
    return values * (abundances.sum(axis=1, keepdims=True) / np.where(totals > 0, totals, 1))


def common_scale(fit: CohortFit) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and spread. The spread is 0 where too few samples have the feature."""
    cohorts, samples = (fit.sizes > 0).sum(axis=0), fit.sizes.sum(axis=0)
    # A lone training cohort still sets a scale, to which new cohorts can be brought.
    shared = cohorts >= min(2, len(fit.sizes))
    usable = shared & fit.identified & (samples > cohorts + len(fit.slopes))
    return fit.pooled_level, _spread(fit.squares.sum(axis=0), samples) * usable


def effects(
    fit: CohortFit, centre: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cohort's shift and scale. The original takes a standard deviation as a variance."""
    deviations = _spread(fit.squares / np.where(spread > 0, spread, 1) ** 2, fit.sizes)
    return shrunken_effects(fit, centre, spread, deviations, (fit.sizes > 0) & (spread > 0))


def _spread(squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The standard deviation, or 1 where there is none."""
    deviation = np.sqrt(squares / np.maximum(sizes - 1, 1))
    return np.where(deviation > _NO_SPREAD, deviation, 1.0)
