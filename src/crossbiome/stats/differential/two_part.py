"""Two tests in the manner of MaAsLin 3: is a feature there, and how much of it where it is?"""

from dataclasses import replace

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import LOPSIDED, TOO_FEW, Estimates, skewed_p
from crossbiome.stats.differential.moderation import moderate_variances
from crossbiome.stats.differential.weighted import WeightedLeastSquares
from crossbiome.stats.differential.wilcoxon import wilcoxon
from crossbiome.stats.groups import group_averaging, group_codes, has_repeats
from crossbiome.stats.mixed import fit_mixed

_LEAST_IN_GROUP = 3
_LEAST_TO_BORROW_FROM = 10
_DRAWS = 200


def prevalence_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """Peto's log odds ratio of presence, with its score test: `wilcoxon` on presence and absence.

    Unlike a logistic Wald test, it stays finite and powerful when one group lacks the feature.
    """
    return wilcoxon((values > 0).astype(float), design, subject, allow_for_skew=True)


def abundance_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """The log2 fold change where present, less the median of the features' fold changes.

    Subtracting the median removes the shift that a change in one share forces on all the others.
    Small variances are moderated, or one that is tiny by chance would rule the pooled estimate.
    As in `wilcoxon`, p allows for the skewness that a lopsided term and skewed values cause.
    """
    present, term = values > 0, design[:, -1]

    def subjects(rows: np.ndarray) -> np.ndarray:
        means = group_averaging(group_codes(subject[rows]))
        return np.count_nonzero(means @ present[rows], axis=0)

    enough = subjects(np.arange(len(term))) >= _LEAST_IN_GROUP
    if np.isin(term, (0, 1)).all():
        enough = np.minimum(subjects(term == 0), subjects(term == 1)) >= _LEAST_IN_GROUP
    if not enough.any():
        return Estimates.untested(len(enough), TOO_FEW)
    present = present[:, enough]
    logs = np.log2(np.where(present, values[:, enough], 1))
    model = WeightedLeastSquares(design, present.astype(float))
    coefficients = model.coefficients(logs)
    residuals = present * (logs - design @ coefficients.T)
    if has_repeats(subject):
        fit = fit_mixed(design, np.where(present, logs, np.nan), subject)
        effect, se, df, variance = fit.coef[-1], fit.se[-1], fit.df[-1], fit.sd**2
    else:
        squares, df = np.square(residuals).sum(axis=0), present.sum(axis=0) - model.rank
        variance = squares / np.where(model.estimable & (df > 0) & (squares > 1e-16), df, np.nan)
        effect, se = coefficients[:, -1], np.sqrt(variance * model.inverse[:, -1, -1])
    fitted = np.isfinite(se)
    if fitted.sum() >= _LEAST_TO_BORROW_FROM:
        moderated, moderated_df = moderate_variances(variance[fitted], df[fitted])
        if not has_repeats(subject):  # with repeats the error rests on two variances, not this one
            df[fitted] = moderated_df
        se[fitted] *= np.sqrt(np.maximum(moderated / variance[fitted], 1))
        se[fitted] = _error_less_median(se[fitted], residuals[:, fitted])
        effect = effect - np.median(effect[fitted])
    estimates = Estimates.wald(effect, se, df)
    centred = term - term.mean()
    if abs(np.mean(centred**3)) > LOPSIDED * centred.std() ** 3:
        skew = _skewness(model, coefficients[:, -1], residuals)
        z = special.ndtri(np.maximum(estimates.p, 1e-300) / 2)
        estimates = replace(estimates, p=np.maximum(estimates.p, skewed_p(z, skew)), skew=skew)
    return estimates.among(enough, TOO_FEW)


def _skewness(model: WeightedLeastSquares, effect: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Of each effect when the samples that hold the feature are shuffled."""
    influence = model.weights * (model.design @ model.inverse[:, -1].T)
    without_term = residuals + influence * effect / np.maximum(model.inverse[:, -1, -1], 1e-150)
    term, rest = (np.einsum("sf,sf,sf->f", v, v, v) for v in map(_unit, (influence, without_term)))
    return term * rest * np.sqrt(model.weights.sum(axis=0))


def _error_less_median(se: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The error of each effect once their median is subtracted.

    Features that move together, as the pathways of one organism do, make the median far less
    certain than independent ones would. It has no formula, so it is integrated over a fixed set of
    normal errors with the residuals' correlations. Moving with the median earns no smaller error.
    """
    errors = np.random.default_rng(0).normal(size=(_DRAWS, len(residuals))) @ _unit(residuals) * se
    median = np.median(errors, axis=1)
    return np.sqrt(se**2 + (median @ median - 2 * np.minimum(median @ errors, 0)) / _DRAWS)


def _unit(columns: np.ndarray) -> np.ndarray:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-150)


def joint_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that the smaller of two independent p-values is so small; one alone stands."""
    least = np.fmin(first, second)
    return np.where(np.isnan(first + second), least, least * (2 - least))
