"""The score test of a term against any scores, with their variance under shuffling."""

import numpy as np
from scipy import sparse

from crossbiome.stats.differential.estimates import LOPSIDED, Estimates
from crossbiome.stats.differential.robust import RobustFit, sandwich
from crossbiome.stats.groups import group_averaging, group_codes, has_repeats
from crossbiome.stats.regression.linear import orthonormal, unexplained


class ScoreTest:
    """Tests of the last column of ``design``.

    With ``a`` a feature's scores and ``x`` that column, both less what the other columns explain,
    the score is ``U = x . a``, and ``V`` is its variance under shuffling.

    Repeated samples share their subject's weight. The score then has a part between subjects,
    shuffled as wholes, and a part within each, whose sign is as likely to be the other.
    """

    def __init__(self, design: np.ndarray, subject: np.ndarray | None) -> None:
        self.design, self.means = design, None
        if subject is not None and has_repeats(subject):
            self.means = group_averaging(group_codes(subject))
        self.weights = np.ones(len(design)) if self.means is None else self.means.sum(axis=0)
        self.subjects = round(self.weights.sum())
        self.basis = _weighted_basis(design[:, :-1], self.weights)
        self.term = self._adjusted(design[:, -1:])[:, 0]
        self.term_squares = self.weights @ self.term**2

    @np.errstate(divide="ignore", invalid="ignore")
    def fit(
        self,
        scores: np.ndarray,
        spread: np.ndarray | float = 1,
        *,
        noise: np.ndarray | float = 0,
        skewed_from: float = LOPSIDED,
        robust: bool = True,
    ) -> RobustFit:
        """The slope of the scores on the term, divided by their ``spread``.

        ``noise`` is the variance that a typical subject's scores lack for being expectations.
        With lopsided groups, a rare feature's score is far from normal and its p-value too small.
        So where the term's skewness exceeds ``skewed_from``, p allows for the score's third moment.
        """
        term, subjects, scores = self.term, self.subjects, self._adjusted(scores)
        score, within = (self.weights * term) @ scores, np.zeros(1)
        if self.means is not None:
            within = _repeats_variance(term, scores, self.means)
            term, scores = self.means @ term, self.means @ scores
        squares = np.einsum("sf,sf->f", scores, scores)
        between = term @ term * squares / max(subjects - self.design.shape[1] + 1, 1)
        variance = between + within + term @ term * noise
        information = np.where(variance > 1e-20, self.term_squares * spread, np.nan)
        effect, se = score / information, np.sqrt(variance) / information
        usual, term_cubes = Estimates.wald(effect, se), np.sum(term**3)
        if subjects**0.5 * abs(term_cubes) > skewed_from * self.term_squares**1.5:
            cubes = term_cubes * np.einsum("sf,sf,sf->f", scores, scores, scores)
            skew = cubes * subjects / (subjects - 1) / (subjects - 2) / variance**1.5
            usual = usual.retested(effect, se, usual.df, skew)
        ratio, ratio_df, unmoderated = np.full((3, len(score)), np.nan)
        if robust:
            residuals = scores - np.outer(term, score / self.term_squares)
            ratio, ratio_df[:] = self._unequal_scatter(term, residuals)
        return RobustFit(
            usual=usual,
            ratio=ratio,
            ratio_df=ratio_df,
            exposed=between / variance,
            variance=unmoderated,
            reference=np.zeros(len(score), dtype=bool),
        )

    def _adjusted(self, columns: np.ndarray) -> np.ndarray:
        """Residuals on all but the last design column; NaN where those explain everything."""
        residuals = columns - self.basis @ ((self.basis.T * self.weights) @ columns)
        residuals[:, np.isnan(unexplained(residuals, columns))] = np.nan
        return residuals

    def _unequal_scatter(
        self, term: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ratio of `RobustFit` for the subjects' means, and its degrees of freedom."""
        basis = self.basis if self.means is None else self.means @ self.basis
        leverage = (basis**2).sum(axis=1) + term**2 / self.term_squares
        term, df = term[:, None], self.subjects - leverage.sum()
        robust, ratio_df = sandwich(term * residuals, term**2, leverage[:, None], df)
        usual = np.sum(term**2) * np.einsum("sf,sf->f", residuals, residuals) / df
        return robust / np.where(usual > 1e-20, usual, np.nan), ratio_df


def _weighted_basis(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    root = np.sqrt(weights)[:, None]
    return orthonormal(columns * root)[0] / root


def _repeats_variance(term: np.ndarray, scores: np.ndarray, means: sparse.csr_array) -> np.ndarray:
    """What the score's variance has beyond that of shuffling the subjects' means."""
    sizes, mean_term, mean_scores = np.diff(means.indptr), means @ term, means @ scores
    within_scores = means @ (term[:, None] * scores) - mean_term[:, None] * mean_scores
    # If the smaller group gave fewer samples a subject, its means are noisier than the typical one.
    squares = np.einsum("sf,sf->f", scores, scores) - sizes @ mean_scores**2
    thin_sampling = max(0, mean_term**2 @ (1 / sizes - np.mean(1 / sizes)))
    noise = thin_sampling * squares / (len(term) - len(sizes))
    return np.einsum("sf,sf->f", within_scores, within_scores) + noise
