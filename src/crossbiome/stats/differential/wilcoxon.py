"""Wilcoxon's rank-sum test, as the score test of a proportional-odds model."""

from dataclasses import replace

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import CONSTANT, Estimates, varies
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.differential.repeats import averaging, changes_within, has_repeats
from crossbiome.stats.linear import orthonormal, unexplained
from crossbiome.stats.mixed import fit_mixed


def wilcoxon(
    values: np.ndarray, design: np.ndarray, subject: np.ndarray | None = None
) -> Estimates:
    """Test the ranks of each feature against the last column of ``design``.

    With ``a`` the centred ranks and ``x`` that column, both less what the other columns explain,
    the score is ``U = x . a`` and its variance under shuffling ``V``. The effect ``U / V``, with
    standard error ``V ** -0.5``, estimates the log odds ratio of a higher value. For two groups
    alone, p is that of the rank-sum test with tie and continuity corrections.

    Repeated samples share their subject's weight in the ranking. The test is then made on
    subjects' mean ranks, or with a random intercept if the column changes within subjects.
    """
    if subject is None or not has_repeats(subject):
        ranks = centred_ranks(values)
        spread = np.einsum("sf,sf->f", ranks, ranks) / (len(ranks) - 1)
        estimates = _score_test(ranks, design, spread)
        if design.shape[1] == 2 and np.isin(design[:, 1], (0, 1)).all():
            corrected = np.abs(estimates.effect) / estimates.se - estimates.se / len(ranks)
            estimates = replace(estimates, p=2 * special.ndtr(-np.maximum(corrected, 0)))
        return estimates.without(~varies(values), CONSTANT)

    means = averaging(subject)
    weights = means.sum(axis=0)
    ranks = centred_ranks(values, weights)
    spread = weights @ ranks**2 / max(means.shape[0] - 1, 1)
    if changes_within(design[:, -1], subject):
        fit = fit_mixed(design, ranks, subject)
        spread[spread == 0] = np.nan
        estimates = Estimates.wald(fit.coef[-1] / spread, fit.se[-1] / spread, fit.df[-1])
    else:
        estimates = _score_test(means @ ranks, means @ design, spread)
    return estimates.without(~varies(values), CONSTANT)


def _score_test(ranks: np.ndarray, design: np.ndarray, spread: np.ndarray) -> Estimates:
    """The ranks' slope over their variance ``spread``, with its error if there is no effect."""
    basis, _ = orthonormal(design[:, :-1])
    both = np.column_stack([design[:, -1], ranks])
    residuals = both - basis @ (basis.T @ both)
    squares = unexplained(residuals, both)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = residuals[:, 0] @ residuals[:, 1:] / squares[0]
        se = np.sqrt(squares[1:] / (len(basis) - basis.shape[1]) / squares[0])
        return Estimates.wald(slope / spread, se / spread)
