"""Numeric outcomes as functions of log abundances, after chapter 4 of Gao's dissertation."""

import numpy as np
from scipy.special import expit

from crossbiome.stats.groups import centre_within

_SIGNAL_TO_NOISE = 3


def coefficients(features: int, random: np.random.Generator) -> np.ndarray:
    """Between 3 and 5 in size, positive and negative in turn."""
    return random.uniform(3, 5, features) * np.where(np.arange(features) % 2, -1, 1)


def expected_phenotype(
    shape: str, logs: np.ndarray, beta: np.ndarray, cohort: np.ndarray, scale: float | None
) -> tuple[np.ndarray, dict[str, float]]:
    """``scale * f((index - shift) / width)`` for each sample, and those three constants.

    ``logs`` and ``beta`` are samples x disease features. The index is their product, summed; the
    quadratic shape squares the logs first. A given ``scale`` leaves the index as it is. Otherwise
    the index is moved off the pole of the inverse and the plateaus of the logistic function, and
    the result has a standard deviation of 3 within cohorts.
    """
    index = np.vecdot(np.square(logs) if shape == "quadratic" else logs, beta)
    shift, width = 0.0, 1.0
    if scale is None and shape in ("inverse", "logistic"):
        width = float(index.std()) or 1.0
        shift = float(index.min() - width if shape == "inverse" else index.mean())
    signal = (index - shift) / width
    if shape == "inverse":
        signal = 1 / signal
    elif shape == "logistic":
        signal = expit(-signal)
    if scale is None:
        scale = _SIGNAL_TO_NOISE / (float(centre_within(signal, cohort).std()) or 1.0)
    return scale * signal, {"scale": scale, "shift": shift, "width": width}
