"""Wilcoxon's rank-sum test, as the score test of a proportional-odds model."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from crossbiome.stats.differential.estimates import CONSTANT, LOPSIDED, Estimates, skewed_p, varies
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.groups import group_averaging, group_codes, has_repeats
from crossbiome.stats.regression.linear import orthonormal, unexplained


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

    Repeated samples share their subject's weight. The score then has a part between subjects,
    shuffled as wholes, and a part within each, whose sign is as likely to be the other.

    With lopsided groups, a rare feature's score is far from normal and its p-value too small.
    ``allow_for_skew`` then raises p to what the score's third moment under shuffling implies.
    """
    means = None
    if subject is not None and has_repeats(subject):
        means = group_averaging(group_codes(subject))
    weights = np.ones(len(design)) if means is None else means.sum(axis=0)
    ranks = centred_ranks(values, None if means is None else weights)
    subjects = round(weights.sum())
    spread = weights @ ranks**2 / max(subjects - 1, 1)
    term, ranks = (_adjusted(columns, design, weights) for columns in (design[:, -1:], ranks))
    term = term[:, 0]
    score, term_squares = (weights * term) @ ranks, weights @ term**2
    repeats_variance = 0.0 if means is None else _repeats_variance(term, ranks, means)
    if means is not None:
        term, ranks = means @ term, means @ ranks
    rank_squares = np.einsum("sf,sf->f", ranks, ranks)
    variance = term @ term * rank_squares / max(subjects - design.shape[1] + 1, 1)
    variance += repeats_variance

    with np.errstate(divide="ignore", invalid="ignore"):
        information = np.where(variance > 1e-20, term_squares * spread, np.nan)
        estimates = Estimates.wald(score / information, np.sqrt(variance) / information)
        if means is None and design.shape[1] == 2 and np.isin(design[:, 1], (0, 1)).all():
            corrected = np.maximum(np.abs(score) - 1 / subjects, 0) / np.sqrt(variance)
            estimates = replace(estimates, p=2 * special.ndtr(-corrected))
        term_cubes = np.sum(term**3)
        if allow_for_skew and subjects**0.5 * abs(term_cubes) > LOPSIDED * term_squares**1.5:
            cubes = term_cubes * np.einsum("sf,sf,sf->f", ranks, ranks, ranks)
            skew = cubes * subjects / (subjects - 1) / (subjects - 2) / variance**1.5
            p = np.maximum(estimates.p, skewed_p(estimates.effect / estimates.se, skew))
            estimates = replace(estimates, p=p, skew=skew)
    return estimates.without(~varies(values), CONSTANT)


def _adjusted(columns: np.ndarray, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted residuals on all but the last design column; NaN where those explain everything."""
    basis, _ = orthonormal(design[:, :-1] * np.sqrt(weights)[:, None])
    basis /= np.sqrt(weights)[:, None]
    residuals = columns - basis @ ((basis.T * weights) @ columns)
    residuals[:, np.isnan(unexplained(residuals, columns))] = np.nan
    return residuals


def _repeats_variance(term: np.ndarray, ranks: np.ndarray, means: sparse.csr_array) -> np.ndarray:
    """What the score's variance has beyond that of shuffling the subjects' means."""
    sizes, mean_term, mean_ranks = np.diff(means.indptr), means @ term, means @ ranks
    within_scores = means @ (term[:, None] * ranks) - mean_term[:, None] * mean_ranks
    # If the smaller group gave fewer samples a subject, its means are noisier than the typical one.
    squares = np.einsum("sf,sf->f", ranks, ranks) - sizes @ mean_ranks**2
    thin_sampling = max(0, mean_term**2 @ (1 / sizes - np.mean(1 / sizes)))
    noise = thin_sampling * squares / (len(term) - len(sizes))
    return np.einsum("sf,sf->f", within_scores, within_scores) + noise
