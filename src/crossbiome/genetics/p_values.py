"""Between normal deviates and two-sided p-values."""

import numpy as np
from scipy import special

LEAST_P = 1e-300


def deviate(p: float) -> float:
    return float(-special.ndtri(min(p, 1) / 2))


def two_sided_p(z: np.ndarray) -> np.ndarray:
    """Never 0, which no reader of p-values expects."""
    return np.maximum(2 * special.ndtr(-np.abs(np.asarray(z, dtype=float))), LEAST_P)


def log10_p(z: np.ndarray) -> np.ndarray:
    """-log10 p, however small p is."""
    return -(special.log_ndtr(-np.abs(np.asarray(z, dtype=float))) + np.log(2)) / np.log(10)
