"""Two tests in the manner of MaAsLin 3: is a feature there, and how much of it where it is?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import (
    LOPSIDED,
    TOO_FEW,
    Estimates,
    moderate_variances,
    skewed_p,
)
from crossbiome.stats.differential.weighted import WeightedLeastSquares
from crossbiome.stats.differential.wilcoxon import wilcoxon
from crossbiome.stats.groups import group_averaging, group_codes, has_repeats
from crossbiome.stats.mixed import fit_mixed

_LEAST_IN_GROUP = 3
_LEAST_TO_BORROW_FROM = 10
_MOST_PRODUCTS = 4_000_000  # each feature has a matrix of the design's cross-products
_DRAWS, _DRAWS_AT_ONCE = 200, 10


def prevalence_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """Peto's log odds ratio of presence, with its score test: `wilcoxon` on presence and absence.

    Unlike a logistic Wald test, it stays finite and powerful when one group lacks the feature.
    """
    return wilcoxon((values > 0).astype(float), design, subject, allow_for_skew=True)


def abundance_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """The log2 fold change where present, less the median of the features' fold changes."""
    return FoldChanges.joined([FoldChanges.of(values, design, subject)])


@dataclass(frozen=True, eq=False)
class FoldChanges:
    """The linear models of some features' log2 values, in the samples where each is present.

    Attributes
    ----------
    enough
        Which features have a model. The other arrays hold only those.
    skew
        Of each effect, where the term is lopsided; otherwise 0.
    residuals
        Samples x features, each of length 1.
    """

    enough: np.ndarray
    effect: np.ndarray
    se: np.ndarray
    df: np.ndarray
    variance: np.ndarray
    skew: np.ndarray
    residuals: np.ndarray
    repeats: bool

    @classmethod
    def of(cls, values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> FoldChanges:
        width = max(1, _MOST_PRODUCTS // design.shape[1] ** 2)
        runs = np.split(values, range(width, values.shape[1], width), axis=1)
        parts = [cls._fitted(run, design, subject) for run in runs]
        return replace(_side_by_side(parts), residuals=np.hstack([p.residuals for p in parts]))

    @classmethod
    def _fitted(cls, values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> FoldChanges:
        present, term, repeats = values > 0, design[:, -1], has_repeats(subject)

        def subjects(rows: np.ndarray) -> np.ndarray:
            means = group_averaging(group_codes(subject[rows]))
            return np.count_nonzero(means @ present[rows], axis=0)

        enough = subjects(np.arange(len(term))) >= _LEAST_IN_GROUP
        if np.isin(term, (0, 1)).all():
            enough = np.minimum(subjects(term == 0), subjects(term == 1)) >= _LEAST_IN_GROUP
        present = present[:, enough]
        logs = np.log2(np.where(present, values[:, enough], 1))
        model = WeightedLeastSquares(design, present.astype(float))
        coefficients = model.coefficients(logs)
        residuals = present * (logs - design @ coefficients.T)
        if repeats:
            fit = fit_mixed(design, np.where(present, logs, np.nan), subject)
            effect, se, df, variance = fit.coef[-1], fit.se[-1], fit.df[-1], fit.sd**2
        else:
            squares, df = np.square(residuals).sum(axis=0), present.sum(axis=0) - model.rank
            usable = model.estimable & (df > 0) & (squares > 1e-16)
            variance = squares / np.where(usable, df, np.nan)
            effect, se = coefficients[:, -1], np.sqrt(variance * model.inverse[:, -1, -1])
        centred, skew = term - term.mean(), np.zeros(len(effect))
        if abs(np.mean(centred**3)) > LOPSIDED * centred.std() ** 3:
            skew = _skewness(model, coefficients[:, -1], residuals)
        return cls(enough, effect, se, df, variance, skew, _unit(residuals), repeats)

    def tests(self) -> Estimates:
        """As in `wilcoxon`, p allows for the skewness of a lopsided term and skewed values."""
        estimates = Estimates.wald(self.effect, self.se, self.df)
        if self.skew.any():
            z = special.ndtri(np.maximum(estimates.p, 1e-300) / 2)
            p = np.maximum(estimates.p, skewed_p(z, self.skew))
            estimates = replace(estimates, p=p, skew=self.skew)
        return estimates.among(self.enough, TOO_FEW)

    @staticmethod
    def joined(blocks: list[FoldChanges]) -> Estimates:
        """The tests of all features of a composition, against their median.

        Subtracting the median removes the shift that a change in one share forces on the others.
        Small variances are moderated, or one that is tiny by chance would rule the pooled estimate.
        """
        whole = _side_by_side(blocks)
        se, df, variance = whole.se, whole.df, whole.variance
        fitted = np.isfinite(se)
        if fitted.sum() < _LEAST_TO_BORROW_FROM:
            return whole.tests()
        moderated, moderated_df = moderate_variances(variance[fitted], df[fitted])
        if not whole.repeats:  # with repeats the error rests on two variances, not this one
            df[fitted] = moderated_df
        se[fitted] *= np.sqrt(np.maximum(moderated / variance[fitted], 1))
        se[fitted] = _error_less_median(se, [block.residuals for block in blocks])
        return replace(whole, effect=whole.effect - np.median(whole.effect[fitted])).tests()


def _side_by_side(blocks: list[FoldChanges]) -> FoldChanges:
    """All their features, but only the first one's residuals, which are large."""
    names = "enough", "effect", "se", "df", "variance", "skew"
    joined: Any = {name: np.concatenate([vars(block)[name] for block in blocks]) for name in names}
    return replace(blocks[0], **joined)


def _skewness(model: WeightedLeastSquares, effect: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Of each effect when the samples that hold the feature are shuffled."""
    influence = model.weights * (model.design @ model.inverse[:, -1].T)
    without_term = residuals + influence * effect / np.maximum(model.inverse[:, -1, -1], 1e-150)
    term, rest = (np.einsum("sf,sf,sf->f", v, v, v) for v in map(_unit, (influence, without_term)))
    return term * rest * np.sqrt(model.weights.sum(axis=0))


def _error_less_median(se: np.ndarray, residuals: list[np.ndarray]) -> np.ndarray:
    """Each finite error once the effects' median is subtracted. ``residuals`` come in blocks.

    Features that move together, as the pathways of one organism do, make the median far less
    certain than independent ones would. It has no formula, so it is integrated over a fixed set of
    normal errors with the residuals' correlations. Moving with the median earns no smaller error.
    """
    fitted = np.isfinite(se)
    se, shared = se[fitted], np.zeros(fitted.sum())
    draws = np.random.default_rng(0).normal(size=(_DRAWS, len(residuals[0])))
    scatter = 0.0
    for some in np.split(draws, _DRAWS // _DRAWS_AT_ONCE):
        errors = np.hstack([some @ block for block in residuals]).compress(fitted, axis=1) * se
        median = np.median(errors, axis=1)
        scatter += median @ median
        shared += median @ errors
    return np.sqrt(se**2 + (scatter - 2 * np.minimum(shared, 0)) / _DRAWS)


def _unit(columns: np.ndarray) -> np.ndarray:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-150)


def joint_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that the smaller of two independent p-values is so small; one alone stands."""
    least = np.fmin(first, second)
    return np.where(np.isnan(first + second), least, least * (2 - least))
