"""Tests that hold where groups scatter unequally, or a subject's samples go together.

A model's variance is multiplied by a ratio: that of the sandwich to the usual variance, in a linear
model of the ranks. In small groups or few subjects it is noisy, so features moderate each other's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from crossbiome.commands.associate.terms import TermDesign
from crossbiome.stats.differential.estimates import moderate_variances
from crossbiome.stats.differential.robust import sandwich
from crossbiome.stats.differential.typical import LEAST_TO_BORROW_FROM
from crossbiome.stats.regression.nested import Adjustment
from crossbiome.stats.regression.sandwich import within_correlation

if TYPE_CHECKING:
    from crossbiome.commands.associate.fitting import TermResults

# Features that go together, as pathways do, have small ratios all at once by chance. So the others
# add only this many degrees of freedom to a feature's own, and at most twice those.
_MOST_BORROWED = 4
# A ratio this far under its expectation is chance, and would spoil the moderation.
_LOWEST = 0.3
_BALANCED, _RAISED = 0.9, 1 + 1e-6


def midranks(categories: np.ndarray) -> np.ndarray:
    """Each row's codes as their middle ranks, which are the ordinal model's scores."""
    cells = categories + (categories.max() + 1) * np.arange(len(categories))[:, None]
    sizes = np.bincount(cells.ravel())
    return (sizes.cumsum() - sizes / 2).take(cells)


class Scatter:
    """One term's ratios, gathered a block of features at a time.

    Arrays are directions x features. The directions are those of the term's coefficients and then,
    if there are several, that of a feature's fitted values, which the joint test looks in.
    """

    def __init__(self, design: TermDesign, features: int) -> None:
        self.design, adjusted = design, design.adjusted
        self.term = np.linalg.qr(adjusted)[0]
        self.contrasts = _unit(np.linalg.pinv(adjusted))
        samples, size = adjusted.shape
        whole = np.vstack([np.full(samples, samples**-0.5), design.null.basis.T, self.term.T])
        self.df = samples - len(whole)
        if design.repeated:
            overlap = sum(np.square(self._totals(whole * column)).sum(0) for column in self.term.T)
            self.leverage = overlap / np.maximum(self._totals((self.term**2).sum(1)), 1e-300)
        else:
            self.leverage = np.square(whole).sum(axis=0)
        self.ratio, self.expected, self.ratio_df = np.ones((3, size + (size > 1), features))
        self.explained, self.scarce = np.zeros(features), np.zeros(features, dtype=bool)

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return self.design.clusters.totals(values) if self.design.clusters else values

    def measure(self, features: np.ndarray, residuals: np.ndarray, scarce: np.ndarray) -> None:
        """From features x samples, less their fit by the covariates. Most lack the ``scarce``."""
        scores = residuals @ self.term
        fitted = np.dot(scores, self.term.T)
        left, explained = residuals - fitted, np.square(scores).sum(axis=1)
        variance = (np.einsum("fs,fs->f", left, left) + 1e-12 * explained) / self.df + 1e-300
        self.explained[features], self.scarce[features] = explained / variance, scarce
        directions = [*self.contrasts[:, None], *([_unit(fitted)] if len(scores.T) > 1 else [])]
        clusters = self.design.clusters if self.design.repeated else None
        rho = within_correlation(left[:, None], clusters)[:, None] if clusters else 0
        for place, direction in enumerate(directions):
            shares = self._totals(direction**2)
            if clusters:
                shares = (1 - rho) * shares + rho * self._totals(direction) ** 2
            shares = np.maximum(shares, 1e-100)
            parts = self._totals(direction * left)
            robust, df = sandwich(parts.T, shares.T, self.leverage[:, None], self.df)
            self.ratio[place, features], self.ratio_df[place, features] = robust / variance, df
            self.expected[place, features] = shares.sum(axis=1)

    def allow_for(self, fits: TermResults, features: np.ndarray) -> None:
        """Revise the models' tests and errors."""
        features = features[np.isfinite(fits.p[features])]
        if not len(features):
            return
        design, df = self.design, fits.residual_df[features]
        ratios, borrowed = zip(
            *(self._moderated(i, features) for i in range(len(self.ratio))), strict=True
        )
        own_df = 1 / (1 / self.ratio_df[-1, features] + 1 / self.df)
        if len(features) < LEAST_TO_BORROW_FROM:
            df = np.where(design.repeated | (ratios[-1] > _RAISED), np.minimum(df, own_df), df)
        elif design.repeated:
            most = own_df + np.minimum(2 * own_df, _MOST_BORROWED)
            df = np.minimum(np.minimum(borrowed[-1], most), self.df)

        # In a small group the likelihood ratio's tail is too heavy, so the linear score test caps
        # it. The more even the groups, the less of the term's own effect that test counts as noise.
        units = design.clusters.df if design.clusters else self.df
        balance = np.where(self.ratio_df[-1, features] > 999, 1, np.minimum(own_df / units, 1))
        explained = self.explained[features]
        cap = explained / (1 + (1 - balance) * explained / self.df) / ratios[-1]
        even = (balance > _BALANCED) & (not design.repeated)
        statistic = fits.statistic[features] / np.where(
            even, ratios[-1], self.expected[-1, features]
        )
        capped = (cap < statistic) & ~even
        fits.statistic[features] = statistic = np.where(capped, cap, statistic)
        size = fits.df[features]
        fits.p[features] = special.fdtrc(size, np.minimum(df, 1e10), statistic / size)
        fits.residual_df[features] = df

        growth = np.ones((len(features), fits.effect.shape[1]))
        for place, ratio in zip(design.places, ratios, strict=False):
            if place >= 0:
                growth[:, place] = np.sqrt(ratio)
        fits.covariance[features] *= growth[:, :, None] * growth[:, None, :]
        robust = design.repeated | (np.max(ratios, axis=0) > _RAISED)
        fits.adjustments[features] |= Adjustment.ROBUST * robust | Adjustment.CAPPED * capped

    def _moderated(self, place: int, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ratios, never under their expectation at equal scatter, and their df."""
        own, expected = self.ratio[place, features], self.expected[place, features]
        df = self.ratio_df[place, features]
        # What most independent samples lack has no scatter apart from its mean.
        free = ~self.scarce[features] | self.design.repeated
        floored = np.maximum(own, _LOWEST * np.minimum(expected, 1))
        ratio = expected.copy()
        ratio[free] = own[free]
        if free.sum() >= LEAST_TO_BORROW_FROM:
            ratio[free], df[free] = moderate_variances(floored[free], df[free])
        return np.maximum(ratio, np.maximum(expected, own * self.design.repeated)), df


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
