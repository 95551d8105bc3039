"""MaAsLin 2: a linear model of each feature's transformed share."""

import numpy as np

from crossbiome.data.errors import choose
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.ttest import linear_model

SCALES = ("log", "ast", "none")


def maaslin2(
    values: np.ndarray,
    design: np.ndarray,
    subject: np.ndarray | None = None,
    *,
    scale: str = "log",
) -> Estimates:
    """Close the samples to 1 over these features, `rescale` them and fit the linear model."""
    return linear_model(rescale(shares(values), scale), design, subject)


def common_enough(values: np.ndarray) -> np.ndarray:
    """MaAsLin 2's own filter: present in more than a tenth of the samples."""
    return np.count_nonzero(values, axis=0) > 0.1 * len(values)


def shares(values: np.ndarray) -> np.ndarray:
    """Each sample over its total; an empty sample stays zero."""
    totals = values.sum(axis=1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)


def rescale(values: np.ndarray, scale: str) -> np.ndarray:
    """``log``: log2, with half a feature's least value for its zeros. ``ast``: arcsine root."""
    scale = choose(scale, SCALES, "transform")
    if scale == "ast":
        return np.arcsin(np.sqrt(np.minimum(values, 1)))
    if scale == "log":
        least = values.min(axis=0, where=values > 0, initial=values.max(initial=1))
        return np.log2(np.maximum(values, least / 2))
    return values
