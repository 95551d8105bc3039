"""Corrections that shift and scale each cohort, from least squares on cohort and covariates.

ComBat has parametric priors, as in the R package sva. MMUPHin's ``adjust_batch`` is ComBat on the
logarithms of the abundances that are not zero.
"""

from dataclasses import dataclass

import numpy as np

from crossbiome.errors import InputError
from crossbiome.stats.regression.linear import REDUNDANT_SQUARES

_TOLERANCE = 1e-4
_MOST_ROUNDS = 1000
# A spread below this, in log2 units, is rounding error.
_NO_SPREAD = 1e-8


@dataclass(frozen=True, eq=False)
class CohortFit:
    """``value = levels[cohort] + covariates @ slopes + residual``, for each feature.

    Attributes
    ----------
    sizes, levels, squares, varies
        Cohorts x features: how many values were used, the intercept, the residual sum of squares,
        and whether the feature takes more than one value.
    slopes
        Covariates x features.
    identified
        The features whose slopes could be estimated.
    """

    sizes: np.ndarray
    levels: np.ndarray
    squares: np.ndarray
    varies: np.ndarray
    slopes: np.ndarray
    identified: np.ndarray

    @property
    def pooled_level(self) -> np.ndarray:
        """The mean of the levels over samples."""
        return (self.sizes * self.levels).sum(axis=0) / np.maximum(self.sizes.sum(axis=0), 1)


def fit_cohorts(
    values: np.ndarray,
    cohorts: list[np.ndarray],
    covariates: np.ndarray,
    *,
    present: np.ndarray | None = None,
    slopes: np.ndarray | None = None,
) -> CohortFit:
    """Fit samples x features ``values``.

    Parameters
    ----------
    cohorts
        The rows of each cohort.
    covariates
        Samples x columns, without an intercept. It may have no columns.
    present
        The cells to use, if not all.
    slopes
        Known slopes, which are then not estimated.
    """
    identified = np.ones(values.shape[1], bool)
    if slopes is None:
        slopes, identified = _slopes(values, cohorts, covariates, present)
    summaries = []
    for rows in cohorts:
        block = values[rows]
        varies = (block != block[0]).any(axis=0)
        if len(slopes):
            block -= covariates[rows] @ slopes
        size, level = _centre(block, None if present is None else present[rows])
        summaries.append((size, level, np.einsum("ij,ij->j", block, block), varies))
    sizes, levels, squares, varies = map(np.array, zip(*summaries, strict=True))
    return CohortFit(sizes, levels, squares, varies, slopes, identified)


def separable_columns(covariates: np.ndarray, cohorts: list[np.ndarray]) -> list[int]:
    """The covariates that add to those before them. One that follows from the cohort is refused.

    Some of a study's cohorts often lack a level of a factor, which leaves a column redundant.
    """
    used = covariates[np.concatenate(cohorts)]
    used = used - used[0]  # so that a constant becomes exactly 0
    centred = used - used.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths == 0] = np.inf
    within = np.vstack([covariates[rows] - covariates[rows].mean(axis=0) for rows in cohorts])

    def independent(columns: np.ndarray, chosen: list[int]) -> bool:
        standard = columns[:, chosen] / lengths[chosen]
        return bool((np.linalg.eigvalsh(standard.T @ standard) >= REDUNDANT_SQUARES).all())

    kept: list[int] = []
    for column in range(covariates.shape[1]):
        if independent(centred, [*kept, column]):
            kept.append(column)
    if not independent(within, kept):
        raise InputError(
            "A covariate follows from the cohort and the other covariates, so their effects "
            "cannot be separated. Leave it out."
        )
    return kept


def _centre(block: np.ndarray, present: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Turns the block into deviations, 0 where absent. Returns each column's count and mean."""
    if present is None:
        mean = block.mean(axis=0)
        block -= mean
        return np.full(len(mean), len(block)), mean
    size = present.sum(axis=0)
    mean = (block * present).sum(axis=0) / np.maximum(size, 1)
    block -= mean
    block *= present
    return size, mean


def _slopes(
    values: np.ndarray,
    cohorts: list[np.ndarray],
    covariates: np.ndarray,
    present: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Regression on deviations from the cohort means, which equals one with cohort indicators."""
    slopes, features = np.zeros((covariates.shape[1], values.shape[1])), values.shape[1]
    kept = separable_columns(covariates, cohorts)
    if not (columns := len(kept)):
        return slopes, np.ones(features, bool)
    lengths = np.linalg.norm(covariates - covariates.mean(axis=0), axis=0)[kept]
    standard = covariates[:, kept] / lengths
    within = [standard[rows] - standard[rows].mean(axis=0) for rows in cohorts]
    gram = np.sum([part.T @ part for part in within], axis=0)

    cross = np.zeros((columns, features))
    grams = np.zeros((features, columns, columns)) if present is not None else gram[None]
    for rows, part in zip(cohorts, within, strict=True):
        block, used = values[rows], None if present is None else present[rows]
        size, _ = _centre(block, used)
        cross += part.T @ block
        if used is not None:
            sums = used.T @ part
            products = used.T @ (part[:, :, None] * part[:, None, :]).reshape(len(rows), -1)
            grams += products.reshape(grams.shape)
            grams -= sums[:, :, None] * (sums / np.maximum(size, 1)[:, None])[:, None, :]
    identified = np.linalg.eigvalsh(grams)[:, 0] >= REDUNDANT_SQUARES
    grams[~identified] = np.eye(columns)
    solved = (np.linalg.inv(grams) @ cross.T[:, :, None])[:, :, 0].T
    slopes[kept] = solved * identified / lengths[:, None]
    return slopes, np.broadcast_to(identified, features)


def combat_scale(fit: CohortFit, reference: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and spread. A feature that is constant in a cohort gets spread 0."""
    if reference is None:
        centre, variance = fit.pooled_level, fit.squares.sum(axis=0) / fit.sizes.sum(axis=0)
    else:
        centre, variance = fit.levels[reference], fit.squares[reference] / fit.sizes[reference]
    return centre, np.sqrt(variance) * fit.varies.all(axis=0)


def combat_effects(
    fit: CohortFit, centre: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """ComBat's shifts and scales, cohorts x features."""
    variances = fit.squares / (fit.sizes - 1) / np.where(spread > 0, spread, 1) ** 2
    usable = fit.varies & (spread > 0) & (variances > 0)
    return _shrunken_effects(fit, centre, spread, variances, usable)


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


def mmuphin_scale(fit: CohortFit) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre and spread. The spread is 0 where too few samples have the feature."""
    cohorts, samples = (fit.sizes > 0).sum(axis=0), fit.sizes.sum(axis=0)
    # A lone training cohort still sets a scale, to which new cohorts can be brought.
    shared = cohorts >= min(2, len(fit.sizes))
    usable = shared & fit.identified & (samples > cohorts + len(fit.slopes))
    return fit.pooled_level, _spread(fit.squares.sum(axis=0), samples) * usable


def mmuphin_effects(
    fit: CohortFit, centre: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """MMUPHin's shifts and scales. The original takes a standard deviation as a variance."""
    deviations = _spread(fit.squares / np.where(spread > 0, spread, 1) ** 2, fit.sizes)
    return _shrunken_effects(fit, centre, spread, deviations, (fit.sizes > 0) & (spread > 0))


def _spread(squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The standard deviation, or 1 where there is none."""
    deviation = np.sqrt(squares / np.maximum(sizes - 1, 1))
    return np.where(deviation > _NO_SPREAD, deviation, 1.0)


def _shrunken_effects(
    fit: CohortFit,
    centre: np.ndarray,
    spread: np.ndarray,
    dispersions: np.ndarray,
    usable: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cohort's shift and scale against a common ``centre`` and ``spread``.

    Each is pulled towards its mean over the features, by empirical Bayes.
    ``dispersions`` are the raw estimates of the squared scales. Like ``usable`` and the results,
    they are cohorts x features. Where an entry is not usable, the shift is 0 and the scale 1.
    """
    shift, scale = np.zeros(usable.shape), np.ones(usable.shape)
    for cohort, kept in enumerate(usable):
        unit = spread[kept]
        location, dispersion = _posterior(
            (fit.levels[cohort, kept] - centre[kept]) / unit,
            dispersions[cohort, kept],
            fit.sizes[cohort, kept],
            fit.squares[cohort, kept] / unit**2,
        )
        shift[cohort, kept], scale[cohort, kept] = location * unit, np.sqrt(dispersion)
    return shift, scale


def _posterior(
    means: np.ndarray, dispersions: np.ndarray, sizes: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Normal and inverse gamma priors by moments, then the fixed point of the posterior means."""
    if len(means) < 2:  # one feature gives no prior
        return means, dispersions
    prior_mean, precision = means.mean(), sizes * means.var(ddof=1)
    typical = dispersions.mean()
    strength = 1 + typical**2 / (dispersions.var(ddof=1) or 1.0)
    location, dispersion = means, dispersions
    for _ in range(_MOST_ROUNDS):
        before = np.concatenate([location, dispersion])
        location = (precision * means + dispersion * prior_mean) / (precision + dispersion)
        errors = squares + sizes * (means - location) ** 2
        dispersion = (typical * strength + errors / 2) / (sizes / 2 + strength)
        # The originals divide by the signed value, so negative locations never delay the stop.
        change = np.abs(np.concatenate([location, dispersion]) - before)
        if (change <= _TOLERANCE * before)[before > 0].all():
            break
    return location, dispersion
