"""ConQuR's chances of presence and quantile curves, and the matching of two cohorts' curves."""

import math

import numpy as np
from scipy import sparse
from scipy.special import logit

from crossbiome.execution.kernel import kernel
from crossbiome.execution.threads import thread_map
from crossbiome.stats.groups import group_averaging
from crossbiome.stats.regression.logistic import fit_logistic
from crossbiome.stats.regression.quantile_regression import fit_quantiles

_STEPS = 200
TAUS = 1 / _STEPS + np.arange(_STEPS - 1) * (1 / _STEPS)
# Values closer than this differ by rounding alone.
_SAME = 1e-8
_CERTAIN = 1e-12


def has_enough(present: np.ndarray, cohort: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """The features that are present in more samples than their model has coefficients."""
    enough = np.zeros(present.shape[1], bool)
    cohorts = cohort.max() + 1
    for feature in np.flatnonzero(present.sum(axis=0) > 1):
        rows = np.flatnonzero(present[:, feature])
        levels = cohorts if np.ptp(cohort[rows]) else 1
        enough[feature] = len(rows) > levels + np.count_nonzero(np.ptp(covariates[rows], axis=0))
    return enough


def empirical_quantiles(values: np.ndarray) -> np.ndarray:
    """Features x quantiles of samples x features, leaving out NaN; 0 if nothing else is there."""
    ranks = _ranks(np.isfinite(values).sum(axis=0)[:, None])
    return np.nan_to_num(np.take_along_axis(np.sort(values.T), ranks, axis=1))


def _ranks(count: np.ndarray | int) -> np.ndarray:
    return np.ceil(count * TAUS).astype(int) - 1


def fit_curves(
    values: np.ndarray, cohort: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Quantile regression of each feature's values other than NaN.

    Returns cohorts x features x quantiles of levels, and features x covariates x quantiles of
    slopes.
    """
    cohorts, features = cohort.max() + 1, values.shape[1]
    if not covariates.shape[1]:
        levels = np.array([empirical_quantiles(values[cohort == code]) for code in range(cohorts)])
        return levels, np.zeros((features, 0, len(TAUS)))

    def fit(column: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(np.isfinite(column))
        return fit_quantiles(column[rows], cohort[rows], cohorts, covariates[rows], TAUS)

    fits = np.reshape(thread_map(fit, values.T), (-1, cohorts + covariates.shape[1], len(TAUS)))
    return fits[:, :cohorts].swapaxes(0, 1).copy(), fits[:, cohorts:].copy()


def fit_levels(values: np.ndarray, covariates: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """One more cohort's features x quantiles of levels, when the slopes are known."""
    if not covariates.shape[1]:
        return empirical_quantiles(values)
    levels = np.zeros((values.shape[1], len(TAUS)))
    for feature in np.flatnonzero(np.isfinite(values).any(axis=0)):
        rows = np.flatnonzero(np.isfinite(values[:, feature]))
        rest = np.sort(values[rows, feature] - (covariates[rows] @ slopes[feature]).T)
        levels[feature] = rest[np.arange(len(TAUS)), _ranks(len(rows))]
    return levels


@kernel
def match_quantiles(
    values: np.ndarray,
    covariates: np.ndarray,
    slopes: np.ndarray,
    source: tuple[np.ndarray, np.ndarray],
    reference: tuple[np.ndarray, np.ndarray],
    logs: bool,
) -> np.ndarray:
    """Each value's counterpart: the reference's curve where the cohort's own curve meets it.

    ``source`` and ``reference`` are the samples x features chances of presence, and the levels. A
    curve is 0 up to the chance of absence, and then follows the fitted quantiles: their whole
    parts, or with ``logs`` their exponentials.
    """
    matched = np.empty_like(values)
    mine, theirs = np.empty(_STEPS - 1), np.empty(_STEPS - 1)
    for j in range(values.shape[1]):
        for i in range(len(values)):
            value = values[i, j]
            zeros = _curve(mine, source[0][i, j], source[1][j], slopes[j], covariates[i], logs)
            # Logs are compared as they are, which spares most of the exponentials.
            wanted = (math.log(value) if value > 0 else -math.inf) if logs else value
            their_zeros = _curve(
                theirs, reference[0][i, j], reference[1][j], slopes[j], covariates[i], logs
            )
            total, equal, last_below = 0.0, 0, max(zeros - 1, 0) if value > 0 else 0
            if value == 0:
                equal = zeros
                for t in range(their_zeros, zeros):
                    total += math.exp(theirs[t]) if logs else theirs[t]
            for t in range(zeros, _STEPS - 1):
                if abs(mine[t] - wanted) <= _SAME:
                    equal += 1
                    if t >= their_zeros:
                        total += math.exp(theirs[t]) if logs else theirs[t]
                elif mine[t] < wanted:
                    last_below = t
            if equal == 0 and last_below >= their_zeros:
                total = math.exp(theirs[last_below]) if logs else theirs[last_below]
            matched[i, j] = max(total / max(equal, 1), 0.0)
    return matched


@kernel
def _curve(
    curve: np.ndarray,
    chance: float,
    levels: np.ndarray,
    slopes: np.ndarray,
    covariates: np.ndarray,
    logs: bool,
) -> int:
    """Returns how many of a sample's quantiles are 0, and writes the others into ``curve``."""
    absent, stretch = (1 - chance) * _STEPS, 1 / chance
    zeros = min(int(absent + _SAME), _STEPS - 1)
    for t in range(zeros, _STEPS - 1):
        nearest = min(max(int((t + 1 - absent) * stretch + 0.5 - _SAME), 1), _STEPS - 1) - 1
        fitted = levels[nearest]
        for c in range(len(covariates)):
            fitted += covariates[c] * slopes[c, nearest]
        curve[t] = fitted if logs else np.floor(fitted)
    return zeros


def fit_presence(
    present: np.ndarray, cohort: np.ndarray, covariates: np.ndarray, offset: np.ndarray | None
) -> np.ndarray:
    """Log odds of presence, coefficients x features: a level for each cohort code, then slopes.

    ``offset`` is a known part of the log odds, for each cell of ``present``.
    """
    averaging = group_averaging(cohort)
    levels = logit(np.clip(averaging @ present, _CERTAIN, 1 - _CERTAIN))
    coefficients = np.vstack([levels, np.zeros((covariates.shape[1], present.shape[1]))])
    if offset is None and not covariates.shape[1]:
        return coefficients
    if offset is not None:
        coefficients[: len(levels)] -= averaging @ offset
    design = sparse.hstack([averaging.T > 0, covariates], format="csr", dtype=float)
    return fit_logistic(present, design, start=coefficients.T, offset=offset).T.copy()
