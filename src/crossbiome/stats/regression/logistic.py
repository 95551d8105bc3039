"""Logistic regression of many 0/1 responses on one design."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from crossbiome.data.units import Matrix, dense
from crossbiome.stats.regression.newton import Derivatives, WeightedSquares, maximise

_FAR = 300.0  # log odds beyond which exp would overflow in a product
_RIDGE = 1e-10
_CELLS_PER_BLOCK = 1 << 17


def fit_logistic(
    responses: np.ndarray,
    design: Matrix,
    *,
    start: np.ndarray | None = None,
    offset: np.ndarray | None = None,
) -> np.ndarray:
    """Responses x columns of log odds, from samples x responses and a samples x columns design.

    Under separation the coefficients stop at a large value, where the fit no longer changes.

    Parameters
    ----------
    start
        A first guess at the result.
    offset
        A known part of the log odds, for each cell of ``responses``.
    """
    likelihood = _LogisticLikelihood(design)
    samples, columns = design.shape
    fitted = np.zeros((responses.shape[1], columns)) if start is None else start.copy()
    width = max(1, _CELLS_PER_BLOCK // max(samples, columns**2))
    for first in range(0, len(fitted), width):
        block = slice(first, first + width)
        likelihood.observe(responses.T[block], None if offset is None else offset.T[block])
        fitted[block] = maximise(likelihood, fitted[block], with_covariance=False).parameters
    return fitted


class _LogisticLikelihood:
    """A sparse design, such as one of many cohorts, costs only its entries that are not zero."""

    def __init__(self, design: Matrix) -> None:
        self.design, self.columns = design, design.T
        columns = dense(design).T
        self.reach = np.abs(columns).max(axis=1)
        # The ridge holds still what the data cannot tell, such as a cohort without the feature.
        self.ridge = np.diag(_RIDGE * self.reach**2 + (self.reach == 0))
        self.squares: Callable[[np.ndarray], np.ndarray]
        if isinstance(design, sparse.csr_array):
            products = sparse.vstack([design.T.multiply(column) for column in columns]).tocsr()
            self.squares = lambda weights: (products @ weights.T).T.reshape(-1, *self.ridge.shape)
        else:
            self.squares = WeightedSquares(columns)

    def observe(self, values: np.ndarray, offset: np.ndarray | None) -> None:
        """Take these responses x samples from now on."""
        self.signs = np.ascontiguousarray(1 - 2.0 * values)
        self.offset = offset

    def derivatives(self, parameters: np.ndarray, responses: np.ndarray) -> Derivatives:
        log_odds, signs = parameters @ self.columns, self.signs[responses]
        if self.offset is not None:
            log_odds += self.offset[responses]
        odds_against = np.exp(np.minimum(log_odds * signs, _FAR))
        right = 1 / (1 + odds_against)
        wrong = odds_against * right
        information = self.squares(wrong * right) + self.ridge
        return np.log(right).sum(axis=1), -((signs * wrong) @ self.design), information
