"""From scores to log odds, by predictions for cohorts that a model has not seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crossbiome.models.default.contrast import Contrast
from crossbiome.validation.folds import deal_folds

_FOLDS = 4
_NEUTRAL_SLOPE = 4.0  # leaves a probability near one half as it is


def calibration_folds(contrast: Contrast, seed: int) -> np.ndarray:
    """Each row's fold: whole cohorts if there are several, and never part of a subject."""
    cohort = contrast.cohort if contrast.cohort.any() else None
    return deal_folds(contrast.case, cohort, contrast.subject, _FOLDS, np.random.default_rng(seed))


def fit_calibration(score: np.ndarray, case: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a logistic regression; ``weight`` counts independent samples.

    Standard normal priors on the intercept and on ``log(slope / 4)`` keep the slope positive and
    finite, so the order of the scores is never lost.
    """

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        stretched = _NEUTRAL_SLOPE * np.exp(point[1]) * score
        log_odds = point[0] + stretched
        errors = weight * (expit(log_odds) - case)
        value = weight @ (np.logaddexp(0, log_odds) - case * log_odds) + point @ point / 2
        return value, np.array([errors.sum(), errors @ stretched]) + point

    best = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-10, 10)] * 2).x
    return float(best[0]), float(_NEUTRAL_SLOPE * np.exp(best[1]))
