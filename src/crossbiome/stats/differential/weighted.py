"""Least squares in which each feature weighs the samples in its own way."""

import numpy as np
from scipy import sparse

from crossbiome.stats.regression.linear import REDUNDANT_SQUARES

MOST_PRODUCTS = 4_000_000
_MANY_LEVELS = 50


def cross_products(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``X' diag(w) X`` for each column ``w`` of ``weights``: features x columns x columns."""
    samples, columns = design.shape
    if samples * columns**2 > MOST_PRODUCTS:
        products = np.empty((weights.shape[1], columns, columns))
        left = _sparse_if_mostly_zero(design.T)
        for product, weight in zip(products, weights.T, strict=True):
            product[:] = (left * weight) @ design
        return products
    return (weights.T @ _outer_rows(design)).reshape(-1, columns, columns)


def _outer_rows(design: np.ndarray) -> np.ndarray:
    return (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)


def _sparse_if_mostly_zero(matrix: np.ndarray) -> np.ndarray | sparse.csr_array:
    return sparse.csr_array(matrix) if np.count_nonzero(matrix) < 0.05 * matrix.size else matrix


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

    With ``summing``, the subjects x samples matrix that adds up each subject's samples, subjects
    have a random intercept of the same variance as the residuals.

    Attributes
    ----------
    inverse
        Each feature's ``(X' W X)^-1``.
    rank
        How many columns each feature's samples can tell apart.
    estimable
        Whether the last column is one of them.
    """

    def __init__(
        self, design: np.ndarray, weights: np.ndarray, summing: sparse.csr_array | None = None
    ) -> None:
        self.design, self.weights, self.summing = design, weights, summing
        information = cross_products(design, weights)
        if summing is not None:
            self.shrinkage = 1 / (1 + summing @ weights)
            sums = self.subject_sums(weights)
            information -= (sums * self.shrinkage.T[:, :, None]).mT @ sums
        if design.shape[1] > _MANY_LEVELS and summing is None:
            self.inverse = _invert_absorbing(information, _levels(design))
        else:
            self.inverse = invert(information)
        reach = np.einsum("fij,fji->fi", self.inverse, information)
        self.rank = np.rint(reach.sum(axis=1))
        self.estimable = reach[:, -1] > 1 - 1e-4

    def coefficients(self, responses: np.ndarray) -> np.ndarray:
        """Features x columns."""
        return np.einsum("fij,jf->fi", self.inverse, self.design.T @ self.weighed(responses))

    def weighed(self, responses: np.ndarray) -> np.ndarray:
        """Each feature's column times the inverse of its samples' covariance."""
        if self.summing is not None:
            intercepts = self.shrinkage * (self.summing @ (self.weights * responses))
            responses = responses - self.summing.T @ intercepts
        return self.weights * responses

    def subject_sums(self, weights: np.ndarray) -> np.ndarray:
        """The design's weighted sums: features x subjects x columns."""
        assert self.summing is not None
        by_column = [(self.summing * column).tocsr() @ weights for column in self.design.T]
        return np.ascontiguousarray(np.transpose(by_column))

    def leverages(self) -> np.ndarray:
        """Samples x features."""
        design = self.design
        if design.size * design.shape[1] > MOST_PRODUCTS:
            left = _sparse_if_mostly_zero(design)
            forms = [np.einsum("si,si->s", left @ inverse, design) for inverse in self.inverse]
            return self.weights * np.transpose(forms)
        outer = _outer_rows(design)
        return self.weights * (outer @ self.inverse.reshape(-1, outer.shape[1]).T)

    def residual_squares(self, responses: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        residuals = responses - self.design @ coefficients.T
        return np.einsum("sf,sf,sf->f", self.weights, residuals, residuals)
