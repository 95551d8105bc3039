"""Two tests in the manner of MaAsLin 3: is a feature there, and how much of it where it is?"""

import numpy as np

from crossbiome.stats.differential.estimates import TOO_FEW, Estimates
from crossbiome.stats.differential.moderation import moderate_variances
from crossbiome.stats.differential.repeats import averaging, has_repeats
from crossbiome.stats.differential.weighted import WeightedLeastSquares
from crossbiome.stats.differential.wilcoxon import wilcoxon
from crossbiome.stats.mixed import fit_mixed

_LEAST_IN_GROUP = 3
_LEAST_TO_BORROW_FROM = 10


def prevalence_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """Peto's log odds ratio of presence, with its score test: `wilcoxon` on presence and absence.

    Unlike a logistic Wald test, it stays finite and powerful when one group lacks the feature.
    """
    return wilcoxon((values > 0).astype(float), design, subject, allow_for_skew=True)


def abundance_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """The log2 fold change where present, less the median of the features' fold changes.

    Subtracting the median removes the shift that a change in one share forces on all the others.
    Small variances are moderated, or one that is tiny by chance would rule the pooled estimate.
    """
    present, term = values > 0, design[:, -1]

    def subjects(rows: np.ndarray) -> np.ndarray:
        return np.count_nonzero(averaging(subject[rows]) @ present[rows], axis=0)

    enough = subjects(np.arange(len(term))) >= _LEAST_IN_GROUP
    if np.isin(term, (0, 1)).all():
        enough = np.minimum(subjects(term == 0), subjects(term == 1)) >= _LEAST_IN_GROUP
    if not enough.any():
        return Estimates.untested(len(enough), TOO_FEW)
    logs = np.log2(np.where(present, values, np.nan)[:, enough])
    effect, se, df, variance = _fit_where_present(logs, design, subject)
    fitted = np.isfinite(se)
    if fitted.sum() >= _LEAST_TO_BORROW_FROM:
        moderated, moderated_df = moderate_variances(variance[fitted], df[fitted])
        if not has_repeats(subject):  # with repeats the error rests on two variances, not this one
            df[fitted] = moderated_df
        se[fitted] *= np.sqrt(np.maximum(moderated / variance[fitted], 1))
        median_variance = np.pi / 2 * fitted.sum() / np.sum(1 / se[fitted]) ** 2
        effect, se = effect - np.median(effect[fitted]), np.sqrt(se**2 + median_variance)
    return Estimates.wald(effect, se, df).among(enough, TOO_FEW)


def _fit_where_present(
    logs: np.ndarray, design: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The last coefficient, its error and degrees of freedom, and the unexplained variance."""
    if has_repeats(subject):
        fit = fit_mixed(design, logs, subject)
        return fit.coef[-1], fit.se[-1], fit.df[-1], fit.sd**2
    # The same least squares as fit_mixed's, without its loop over each feature's samples.
    present, logs = np.isfinite(logs), np.nan_to_num(logs)
    model = WeightedLeastSquares(design, present.astype(float))
    coefficients = model.coefficients(logs)
    squares, df = model.residual_squares(logs, coefficients), present.sum(axis=0) - model.rank
    variance = squares / np.where(model.estimable & (df > 0) & (squares > 1e-16), df, np.nan)
    return coefficients[:, -1], np.sqrt(variance * model.inverse[:, -1, -1]), df, variance


def joint_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that the smaller of two independent p-values is so small; one alone stands."""
    least = np.fmin(first, second)
    return np.where(np.isnan(first + second), least, least * (2 - least))
