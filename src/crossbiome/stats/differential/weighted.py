"""Least squares in which each feature weighs the samples in its own way."""

import numpy as np
from scipy import sparse

from crossbiome.stats.regression.linear import REDUNDANT_SQUARES

_MOST_PRODUCTS = 4_000_000
_MANY_LEVELS = 50


def cross_products(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``X' diag(w) X`` for each column ``w`` of ``weights``: features x columns x columns."""
    samples, columns = design.shape
    if samples * columns**2 > _MOST_PRODUCTS:
        products = np.empty((weights.shape[1], columns, columns))
        mostly_zero = np.count_nonzero(design) < 0.05 * design.size
        left = sparse.csr_array(design.T) if mostly_zero else design.T
        for product, weight in zip(products, weights.T, strict=True):
            product[:] = (left * weight) @ design
        return products
    outer = (design[:, :, None] * design[:, None, :]).reshape(samples, -1)
    return (weights.T @ outer).reshape(-1, columns, columns)


def _unit_scales(information: np.ndarray) -> np.ndarray:
    """Divisors that give each matrix a unit diagonal, so that a column's units do not matter."""
    root = np.sqrt(np.diagonal(information, axis1=1, axis2=2))
    root = np.where(root > 0, root, 1)
    return root[:, :, None] * root[:, None, :]


def invert(information: np.ndarray) -> np.ndarray:
    """A generalised inverse of each symmetric matrix."""
    scales = _unit_scales(information)
    return np.linalg.pinv(information / scales, rcond=REDUNDANT_SQUARES, hermitian=True) / scales


def _levels(design: np.ndarray) -> np.ndarray:
    """A mask of adjusting columns that share no sample, as the levels of one covariate do."""
    chosen, taken = np.zeros(design.shape[1], dtype=bool), np.zeros(len(design), dtype=bool)
    used = design.T[:-1] != 0
    for column in used.sum(axis=1).argsort():
        if not (taken & used[column]).any():
            chosen[column] = True
            taken |= used[column]
    return chosen


def _invert_absorbing(information: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """As `invert`, by way of the Schur complement of the ``levels``, whose block is diagonal."""
    absorbed, rest = np.flatnonzero(levels), np.flatnonzero(~levels)
    diagonal = information[:, absorbed, absorbed]
    reciprocal = 1 / np.where(diagonal > 0, diagonal, np.inf)
    between, others = information[:, rest[:, None], absorbed], information[:, rest[:, None], rest]
    means, scales = between * reciprocal[:, None, :], _unit_scales(others)
    sizes, axes = np.linalg.eigh((others - means @ between.mT) / scales)
    small = (
        (axes / np.where(sizes > REDUNDANT_SQUARES, sizes, np.inf)[:, None, :]) @ axes.mT / scales
    )
    lift = np.empty((len(information), len(rest), len(levels)))
    lift[:, :, absorbed], lift[:, :, rest] = -means, np.eye(len(rest))
    inverse = lift.mT @ small @ lift
    inverse[:, absorbed, absorbed] += reciprocal
    return inverse


class WeightedLeastSquares:
    """Least squares with samples x features ``weights``. A weight of zero omits the sample.

    Attributes
    ----------
    inverse
        Each feature's ``(X' W X)^-1``.
    rank
        How many columns each feature's samples can tell apart.
    estimable
        Whether the last column is one of them.
    """

    def __init__(self, design: np.ndarray, weights: np.ndarray) -> None:
        self.design, self.weights = design, weights
        information = cross_products(design, weights)
        if design.shape[1] > _MANY_LEVELS:
            self.inverse = _invert_absorbing(information, _levels(design))
        else:
            self.inverse = invert(information)
        reach = np.einsum("fij,fji->fi", self.inverse, information)
        self.rank = np.rint(reach.sum(axis=1))
        self.estimable = reach[:, -1] > 1 - 1e-4

    def coefficients(self, responses: np.ndarray) -> np.ndarray:
        """Features x columns."""
        return np.einsum("fij,jf->fi", self.inverse, self.design.T @ (self.weights * responses))

    def residual_squares(self, responses: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        residuals = responses - self.design @ coefficients.T
        return np.einsum("sf,sf,sf->f", self.weights, residuals, residuals)
