"""Wilcoxon's rank-sum test, as the score test of a proportional-odds model."""

from dataclasses import replace

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import CONSTANT, Estimates, skewed_p, varies
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.differential.repeats import averaging, changes_within, has_repeats
from crossbiome.stats.linear import orthonormal, unexplained
from crossbiome.stats.mixed import fit_mixed

# The skewness of a 0/1 column whose smaller group holds a quarter of the subjects.
_LOPSIDED = 1.155


def wilcoxon(
    values: np.ndarray,
    design: np.ndarray,
    subject: np.ndarray | None = None,
    *,
    allow_for_skew: bool = False,
) -> Estimates:
    """Test the ranks of each feature against the last column of ``design``.

    With ``a`` the centred ranks and ``x`` that column, both less what the other columns explain,
    the score is ``U = x . a`` and its variance under shuffling ``V``. The effect ``U / V``, with
    standard error ``V ** -0.5``, estimates the log odds ratio of a higher value. For two groups
    alone, p is that of the rank-sum test with tie and continuity corrections.

    Repeated samples share their subject's weight in the ranking. The test is then made on
    subjects' mean ranks, or with a random intercept if the column changes within subjects.

    With lopsided groups, a rare feature's score is far from normal and its p-value too small.
    ``allow_for_skew`` then raises p to what the score's third moment under shuffling implies.
    """
    if subject is None or not has_repeats(subject):
        ranks = centred_ranks(values)
        spread = np.einsum("sf,sf->f", ranks, ranks) / (len(ranks) - 1)
        estimates = _score_test(ranks, design, spread)
        if design.shape[1] == 2 and np.isin(design[:, 1], (0, 1)).all():
            corrected = np.abs(estimates.effect) / estimates.se - estimates.se / len(ranks)
            estimates = replace(estimates, p=2 * special.ndtr(-np.maximum(corrected, 0)))
    else:
        means = averaging(subject)
        weights = means.sum(axis=0)
        ranks = centred_ranks(values, weights)
        spread = weights @ ranks**2 / max(means.shape[0] - 1, 1)
        if changes_within(design[:, -1], subject):
            fit = fit_mixed(design, ranks, subject)
            spread[spread == 0] = np.nan
            estimates = Estimates.wald(fit.coef[-1] / spread, fit.se[-1] / spread, fit.df[-1])
            return estimates.without(~varies(values), CONSTANT)
        total = np.einsum("sf,sf->f", ranks, ranks)
        ranks, design, sizes = means @ ranks, means @ design, np.diff(means.indptr)
        within = (total - sizes @ ranks**2) / (len(subject) - len(sizes))
        estimates = _score_test(ranks, design, spread, within * _thin_sampling(design, sizes))
    if allow_for_skew:
        estimates = _allowing_for_skew(estimates, ranks, design)
    return estimates.without(~varies(values), CONSTANT)


def _adjusted(columns: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """What all but the last design column leave: residuals, their squares, degrees of freedom."""
    basis, _ = orthonormal(design[:, :-1])
    residuals = columns - basis @ (basis.T @ columns)
    return residuals, unexplained(residuals, columns), len(basis) - basis.shape[1]


def _thin_sampling(design: np.ndarray, sizes: np.ndarray) -> float:
    """How much more of the variance within subjects reaches the slope than a typical mean.

    It is above zero when the smaller group gave fewer samples a subject, so has noisier means.
    """
    term, squares, _ = _adjusted(design[:, -1:], design)
    return max(0, term[:, 0] ** 2 @ (1 / sizes) / squares[0] - np.mean(1 / sizes))


def _score_test(
    ranks: np.ndarray, design: np.ndarray, spread: np.ndarray, extra: np.ndarray | float = 0
) -> Estimates:
    """The ranks' slope over their variance ``spread``, with its error if there is no effect."""
    term, term_squares, df = _adjusted(design[:, -1:], design)
    residuals, squares, _ = _adjusted(ranks, design)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = term[:, 0] @ residuals / term_squares
        se = np.sqrt((squares / df + extra) / term_squares)
        return Estimates.wald(slope / spread, se / spread)


def _allowing_for_skew(estimates: Estimates, ranks: np.ndarray, design: np.ndarray) -> Estimates:
    def skewness(columns: np.ndarray) -> np.ndarray:
        residuals, squares, _ = _adjusted(columns, design)
        return np.sqrt(n) * np.einsum("sf,sf,sf->f", *[residuals] * 3) / squares**1.5

    n = len(design)
    (term_skew,) = skewness(design[:, -1:])
    if not abs(term_skew) > _LOPSIDED:
        return estimates
    skew = term_skew * skewness(ranks) * np.sqrt(n - 1) / (n - 2)
    p = np.maximum(estimates.p, skewed_p(estimates.effect / estimates.se, skew))
    return replace(estimates, p=p, skew=skew)
