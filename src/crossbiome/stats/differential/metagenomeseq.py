"""metagenomeSeq's zero-inflated log-normal model (``fitFeatureModel``)."""

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import CONSTANT, Estimates, moderate_variances, varies
from crossbiome.stats.differential.weighted import WeightedLeastSquares, cross_products, invert
from crossbiome.stats.regression.logistic import fit_logistic
from crossbiome.stats.size_factors import css_factors


def metagenomeseq(counts: np.ndarray, case: np.ndarray) -> Estimates:
    """The natural log of the ratio of mean CSS-scaled counts, cases over controls.

    The effect adds the groups' difference in mean log positive counts, shrunk towards zero, and
    the log ratio of their probabilities of presence. Empty samples are left out.
    """
    filled = counts.any(axis=1)
    counts, case = counts[filled], case[filled].astype(bool)
    if min(case.sum(), (~case).sum()) < 2:
        return Estimates.untested(counts.shape[1], "too few samples have counts")
    factors = css_factors(counts)
    factors = factors / np.median(factors)
    scaled = counts / factors[:, None]
    design = np.column_stack([np.ones(len(case)), np.log(factors), case])

    present = counts > 0
    logs = np.log(scaled, out=np.zeros_like(scaled), where=present)
    positive_part = WeightedLeastSquares(design[:, [0, 2]], present.astype(float))
    coefficients = positive_part.coefficients(logs)
    squares = positive_part.residual_squares(logs, coefficients)
    in_cases, in_controls = present[case].sum(axis=0), present[~case].sum(axis=0)
    full = (np.minimum(in_cases, in_controls) > 1) & (squares > 1e-20)

    effect, variance = np.empty((2, counts.shape[1]))
    if full.any():
        size = (in_cases + in_controls)[full]
        variance[full] = moderate_variances(squares[full] / (size - 2), size - 2)[0]
        slope = coefficients[full, 1]
        total_squares = squares[full] + slope**2 * (in_cases * in_controls)[full] / size
        effect[full] = _shrink(slope, variance[full] / size, np.sqrt(total_squares / size))
    # With at most three zeros, the original takes the residual variance as the effect's.
    patchy = full & ((~present).sum(axis=0) > 3)
    if patchy.any():
        log_ratio, its_variance, multiplier = _presence_part(present[:, patchy], design)
        effect[patchy] += log_ratio
        variance[patchy] = its_variance + multiplier * variance[patchy]
    if not full.all():
        effect[~full], variance[~full] = _moderated_regression(np.log1p(scaled[:, ~full]), design)
    return Estimates.wald(effect, np.sqrt(variance)).without(~varies(counts), CONSTANT)


def _shrink(slope: np.ndarray, noise: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The ridge solution as glmnet scales it: the penalty is relative to the response's spread."""
    prior = slope.var(ddof=1) if len(slope) > 1 else 0
    return slope / (1 + noise / prior / spread) if prior > 0 else slope


def _presence_part(
    present: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log ratio of presence, its variance, and the sum of 1 / expected positives a group."""
    coefficients = fit_logistic(present, design)
    fitted = special.expit(design @ coefficients.T)
    covariance = invert(cross_products(design, fitted * (1 - fitted)))
    log_ratio, gradient, multiplier = 0.0, 0.0, 0.0
    for group, sign in (1, 1), (0, -1):
        as_group = np.column_stack([design[:, :-1], np.full(len(design), group)])
        chance = special.expit(as_group @ coefficients.T)
        expected = chance.sum(axis=0)
        log_ratio += sign * np.log(expected)
        gradient += sign * (as_group.T @ (chance * (1 - chance))) / expected
        multiplier += 1 / chance[design[:, -1] == group].sum(axis=0)
    variance = np.einsum("if,fij,jf->f", gradient, covariance, gradient)
    return np.asarray(log_ratio), variance, np.asarray(multiplier)


def _moderated_regression(logs: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """limma's estimate and variance of the last coefficient."""
    inverse = invert((design.T @ design)[None])[0]
    coefficients = inverse @ design.T @ logs
    df = np.full(logs.shape[1], len(design) - np.linalg.matrix_rank(design))
    variances = ((logs - design @ coefficients) ** 2).sum(axis=0) / df
    return coefficients[-1], inverse[-1, -1] * moderate_variances(variances, df)[0]
