"""Two tests in the manner of MaAsLin 3: is a feature there, and how much of it where it is?"""

import numpy as np

from crossbiome.stats.differential.estimates import CONSTANT, TOO_FEW, Estimates, varies
from crossbiome.stats.differential.repeats import averaging
from crossbiome.stats.differential.weighted import fit_logistic
from crossbiome.stats.mixed import fit_mixed

# A variance from fewer subjects is now and then tiny, and then rules the pooled estimate.
_LEAST_DF, _LEAST_IN_GROUP = 8, 3
_LEAST_FOR_MEDIAN = 10


def prevalence_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """The log odds ratio of presence, by logistic regression in which each subject counts once.

    Each sample is joined by a present and an absent copy of weight columns / (2 subjects), so that
    a feature absent from one group has a finite estimate.
    """
    present = (values > 0).astype(float)
    varying = varies(present)
    weights = averaging(subject).sum(axis=0)
    copy = design.shape[1] / (2 * weights.sum())
    responses = (present[:, varying] + copy) / (1 + 2 * copy)
    fit = fit_logistic(responses, design, weights * (1 + 2 * copy))
    estimates = Estimates.wald(fit.coefficients[:, -1], np.sqrt(fit.covariance[:, -1, -1]))
    return estimates.among(varying, CONSTANT)


def abundance_test(values: np.ndarray, design: np.ndarray, subject: np.ndarray) -> Estimates:
    """The log2 fold change where present, less the median of the features' fold changes.

    Subtracting the median removes the shift that a change in one share forces on all the others.
    """
    present = values > 0
    seen = averaging(subject) @ present > 0
    enough = seen.sum(axis=0) >= design.shape[1] + _LEAST_DF
    if np.isin(design[:, -1], (0, 1)).all():
        for group in design[:, -1] == 0, design[:, -1] == 1:
            enough &= present[group].sum(axis=0) >= _LEAST_IN_GROUP
    logs = np.log2(np.where(present, values, np.nan)[:, enough])
    fit = fit_mixed(design, logs, subject)
    effect, se = fit.coef[-1], fit.se[-1]
    fitted = np.isfinite(se)
    if fitted.sum() >= _LEAST_FOR_MEDIAN:
        median_variance = np.pi / 2 * fitted.sum() / np.sum(1 / se[fitted]) ** 2
        effect, se = effect - np.median(effect[fitted]), np.sqrt(se**2 + median_variance)
    return Estimates.wald(effect, se, fit.df[-1]).among(enough, TOO_FEW)


def joint_p(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that the smaller of two independent p-values is so small; one alone stands."""
    least = np.fmin(first, second)
    return np.where(np.isnan(first + second), least, least * (2 - least))
