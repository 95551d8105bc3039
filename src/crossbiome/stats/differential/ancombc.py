"""ANCOM-BC and ANCOM-BC2: log counts, corrected for each sample's sampling fraction."""

import numpy as np

from crossbiome.data.units import Matrix
from crossbiome.stats.differential.bias_mixture import estimate_bias
from crossbiome.stats.differential.estimates import CONSTANT, TOO_FEW, Estimates, varies
from crossbiome.stats.differential.ttest import linear_model
from crossbiome.stats.differential.weighted import WeightedLeastSquares, invert
from crossbiome.stats.groups import has_repeats

STRUCTURAL_ZERO = "structural zero: absent or nearly so from one group"


def common_enough(counts: Matrix) -> np.ndarray:
    """ANCOM-BC's own filter: present in at least a tenth of the samples."""
    return (counts != 0).sum(axis=0) / counts.shape[0] >= 0.1


def ancombc(counts: np.ndarray, design: np.ndarray, subject: np.ndarray | None = None) -> Estimates:
    """The natural log fold change of count + 1, less the bias that all features share.

    Errors are HC0 sandwiches, or those of a random-intercept model where subjects repeat.
    """
    varying = varies(counts)
    if not varying.any():
        return Estimates.untested(len(varying), CONSTANT)
    logs = np.log1p(counts[:, varying])
    solver = _solver(design)
    coefficients = solver @ logs
    # All features share one design, so the original's alternating fit ends after one round.
    fractions = (logs - design @ coefficients).mean(axis=1, keepdims=True)
    if subject is not None and has_repeats(subject):
        fit = linear_model(logs - fractions, design, subject)
        effect, variance, df = fit.effect, fit.se**2, fit.df
    else:
        variance = solver[-1] ** 2 @ (logs - fractions - design @ coefficients) ** 2
        effect, df = coefficients[-1], np.full(len(variance), np.inf)
    bias, _ = estimate_bias(effect, variance)
    return Estimates.wald(effect - bias, np.sqrt(variance), df).among(varying, CONSTANT)


def ancombc2(counts: np.ndarray, design: np.ndarray) -> Estimates:
    """The natural log fold change where a feature is present, less the shared bias.

    Where the tested column is two groups, structural zeros are found and not tested.
    """
    present = counts > 0
    logs = np.log(counts, out=np.zeros_like(counts), where=present)
    logs -= present * logs.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    model = WeightedLeastSquares(design, present.astype(float))
    detected = np.maximum(present.sum(axis=1, keepdims=True), 1)

    fractions = np.zeros((len(counts), 1))
    previous = model.coefficients(logs)
    for _ in range(20):
        coefficients = model.coefficients(logs - fractions)
        residuals = present * (logs - design @ coefficients.T)
        step = residuals.sum(axis=1, keepdims=True) / detected - fractions
        fractions += step
        if np.sum((coefficients - previous) ** 2) + np.sum(step**2) <= 1e-4:
            break
        previous = coefficients
    variance = _sandwich(logs - fractions, coefficients, design, present)
    usable = model.estimable
    bias, bias_variance = estimate_bias(coefficients[usable, -1], variance[usable])

    coefficients = model.coefficients(logs - fractions)
    variance = _sandwich(logs - fractions, coefficients, design, present)
    variance = (np.sqrt(variance) + np.sqrt(bias_variance)) ** 2
    absent = _structural_zeros(present, design[:, -1])
    if (usable & ~absent).any():
        variance += np.quantile(variance[usable & ~absent], 0.05)
    df = present.sum(axis=0) - model.rank
    estimates = Estimates.wald(coefficients[:, -1] - bias, np.sqrt(variance), df)
    return estimates.without(~usable | (df < 1), TOO_FEW).without(absent, STRUCTURAL_ZERO)


def _solver(design: np.ndarray) -> np.ndarray:
    """``(X'X)^-1 X'``."""
    return invert((design.T @ design)[None])[0] @ design.T


def _sandwich(
    logs: np.ndarray, coefficients: np.ndarray, design: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """The last coefficient's variance. As in the original, a zero adds 0.1 to the whole middle."""
    solver = _solver(design)
    squares = present * (logs - design @ coefficients.T) ** 2
    per_zero = 0.1 * (solver @ solver[-1]).sum() ** 2
    return solver[-1] ** 2 @ squares + per_zero * (~present).sum(axis=0)


def _structural_zeros(present: np.ndarray, term: np.ndarray) -> np.ndarray:
    """Features whose prevalence in a group has a 95% interval that reaches zero."""
    absent = np.zeros(present.shape[1], dtype=bool)
    if np.isin(term, (0, 1)).all():
        for group in present[term == 0], present[term == 1]:
            share = group.mean(axis=0)
            absent |= share <= 1.96 * np.sqrt(share * (1 - share) / len(group))
    return absent
