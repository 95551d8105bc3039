"""Losses of margins. Margins and targets are outputs x samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax


class Loss(NamedTuple):
    """A loss whose gradient in the margins is ``fitted(margins) - targets``.

    Attributes
    ----------
    link
        The inverse of ``fitted``.
    curvature
        The second derivative, from the fitted values.
    by_sample
        The loss, from the margins and the targets.
    """

    fitted: Callable[[np.ndarray], np.ndarray]
    link: Callable[[np.ndarray], np.ndarray]
    curvature: Callable[[np.ndarray], np.ndarray]
    by_sample: Callable[[np.ndarray, np.ndarray], np.ndarray]


def _variance(chance: np.ndarray) -> np.ndarray:
    return np.maximum(chance * (1 - chance), 1e-5)


def _logistic(margins: np.ndarray, case: np.ndarray) -> np.ndarray:
    return (np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins))) - case * margins)[0]


def _multinomial(margins: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    lowered = margins - margins.max(axis=0)
    return np.log(np.exp(lowered).sum(axis=0)) - (indicators * lowered).sum(axis=0)


SQUARED = Loss(np.asarray, np.asarray, np.ones_like, lambda margins, y: (margins - y)[0] ** 2 / 2)
LOGISTIC = Loss(expit, logit, _variance, _logistic)
MULTINOMIAL = Loss(lambda margins: softmax(margins, axis=0), np.log, _variance, _multinomial)


def class_targets(codes: np.ndarray) -> tuple[Loss, np.ndarray]:
    """The log loss of classes coded from 0, and its targets: one row for two, else one a class."""
    indicators = (np.arange(codes.max() + 1)[:, None] == codes).astype(float)
    return (LOGISTIC, indicators[1:]) if len(indicators) == 2 else (MULTINOMIAL, indicators)
