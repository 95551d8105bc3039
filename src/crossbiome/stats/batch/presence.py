"""Logistic regression of every feature's presence on cohort and covariates."""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crossbiome.stats.groups import group_averaging

_CERTAIN = 1e-12
_MOST_STEPS = 40
_CONVERGED = 1e-8
_CELLS_PER_BLOCK = 1 << 20


def fit_presence(
    present: np.ndarray, cohort: np.ndarray, covariates: np.ndarray, offset: np.ndarray | None
) -> np.ndarray:
    """Log odds, coefficients x features: a level for each cohort code, then the slopes.

    ``offset`` is a known part of the log odds, for each cell of ``present``.
    """
    averaging = group_averaging(cohort)
    levels = logit(np.clip(averaging @ present, _CERTAIN, 1 - _CERTAIN))
    coefficients = np.vstack([levels, np.zeros((covariates.shape[1], present.shape[1]))])
    if offset is None and not covariates.shape[1]:
        return coefficients
    if offset is None:
        offset = np.broadcast_to(0.0, present.shape)
    coefficients[: len(levels)] -= averaging @ offset
    design = sparse.hstack([averaging.T > 0, covariates], format="csr", dtype=float)
    products = sparse.vstack([design.T.multiply(column) for column in design.toarray().T]).tocsr()
    width = max(1, _CELLS_PER_BLOCK // max(products.shape))
    for first in range(0, present.shape[1], width):
        block = np.s_[:, first : first + width]
        _newton(coefficients[block], design, products, present[block], offset[block])
    return coefficients


def _newton(
    coefficients: np.ndarray,
    design: sparse.csr_array,
    products: sparse.csr_array,
    present: np.ndarray,
    offset: np.ndarray,
) -> None:
    """Improves ``coefficients`` in place. A step that raised a feature's loss is halved."""
    size, features = coefficients.shape
    moving, lowest = np.arange(features), np.full(features, np.inf)
    step = np.zeros_like(coefficients)
    for _ in range(_MOST_STEPS):
        trial, sign = coefficients[:, moving] + step, np.where(present[:, moving], 1.0, -1.0)
        wrong = expit(-sign * (design @ trial + offset[:, moving]))
        loss = -np.log(np.maximum(1 - wrong, 1e-300)).sum(axis=0)
        gain = lowest[moving] - loss
        better = gain >= 0
        coefficients[:, moving[better]], lowest[moving[better]] = trial[:, better], loss[better]
        curvature = (products @ (wrong * (1 - wrong))).T.reshape(-1, size, size)
        # The ridge holds still what the data cannot tell, such as a cohort without the feature.
        curvature += _CONVERGED * np.eye(size)
        pull = design.T @ (sign * wrong)
        step = np.where(better, np.linalg.solve(curvature, pull.T[:, :, None])[:, :, 0].T, step / 2)
        unsettled = np.abs(gain) > _CONVERGED * (loss + 0.1)
        moving, step = moving[unsettled], step[:, unsettled]
        if not len(moving):
            return
