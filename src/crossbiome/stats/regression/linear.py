"""Least squares for many responses at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from crossbiome.stats.missing import missing_patterns

# A column, or a response, with less than this share of its length unexplained is redundant.
REDUNDANT = 1e-10
# The same for the eigenvalues of scaled cross-products, which keep only half of the digits.
REDUNDANT_SQUARES = 1e-11


@dataclass(frozen=True, eq=False)
class LinearFit:
    """One model for each response. What cannot be estimated is NaN.

    Attributes
    ----------
    coef, se, df
        Design columns x responses: estimates, standard errors, and the degrees of freedom of
        their t-tests.
    sd
        Each response's standard deviation about the fixed effects.
    n
        Each response's observed samples.
    """

    coef: np.ndarray
    se: np.ndarray
    df: np.ndarray
    sd: np.ndarray
    n: np.ndarray

    @property
    def p(self) -> np.ndarray:
        return t_test(self.coef, self.se, self.df)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        return t_interval(self.coef, self.se, self.df)

    def status(self, column: int) -> np.ndarray:
        """For each response, why this column has no test; empty text where it has one."""
        reasons = {
            "too few samples": np.isnan(self.df).all(axis=0),
            "no variation": np.isnan(self.sd),
            "cannot be told from other terms": np.isnan(self.se[column]),
        }
        return np.select(list(reasons.values()), list(reasons), "").astype(object)


def t_test(effect: np.ndarray, se: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    """Two-sided p-values. Infinite ``df`` gives the normal test."""
    statistic = -np.abs(effect / se)
    return 2 * (special.ndtr(statistic) if np.isinf(df).all() else special.stdtr(df, statistic))


def t_interval(
    effect: np.ndarray, se: np.ndarray, df: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """95% intervals. Infinite ``df`` gives the normal interval."""
    distinct, position = np.unique(df, return_inverse=True)
    quantile = np.where(np.isinf(distinct), special.ndtri(0.975), special.stdtrit(distinct, 0.975))
    margin = se * quantile[position].reshape(np.shape(df))
    return effect - margin, effect + margin


def fit_linear(design: np.ndarray, responses: np.ndarray) -> LinearFit:
    """Ordinary least squares of each response on the same design.

    Parameters
    ----------
    design
        Samples x columns, with the intercept if one is wanted.
    responses
        Samples x responses. NaN leaves that sample out of that response's model. A coefficient
        that the remaining samples do not identify is NaN; the others are still estimated.
    """
    fit = empty_fit(design, responses)
    for rows, columns in missing_patterns(responses):
        fit.n[columns] = rows.sum()
        basis, to_coef = orthonormal(design[rows])
        df = len(basis) - basis.shape[1]
        if df < 1:
            continue
        y = responses[rows][:, columns]
        projected = basis.T @ y
        squares = unexplained(y - basis @ projected, y)
        fit.df[:, columns] = df
        fit.sd[columns] = np.sqrt(squares / df)
        fit.coef[:, columns] = np.where(np.isnan(squares), np.nan, to_coef @ projected)
        fit.se[:, columns] = np.outer(np.linalg.norm(to_coef, axis=1), fit.sd[columns])
    return fit


def empty_fit(design: np.ndarray, responses: np.ndarray) -> LinearFit:
    count = responses.shape[1]
    coef, se, df = np.full((3, design.shape[1], count), np.nan)
    return LinearFit(coef, se, df, np.full(count, np.nan), np.zeros(count, dtype=int))


def orthonormal(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of a design's columns, and the matrix from its coefficients to theirs.

    That matrix has a row of NaN for each column that the design does not identify.
    """
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1
    left, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
    rank = np.count_nonzero(singular > REDUNDANT)
    to_coef = right[:rank].T / singular[:rank] / lengths[:, None]
    to_coef[(right[:rank] ** 2).sum(axis=0) < 1 - REDUNDANT] = np.nan
    return left[:, :rank], to_coef


def independent_columns(design: np.ndarray, tolerance: float = 2 * REDUNDANT) -> list[int]:
    """Each column of which those before it leave more than ``tolerance`` of its length."""
    # R of the QR decomposition has the design's angles in few rows.
    left, kept = np.asarray(np.linalg.qr(design, mode="r")), []
    for position, least in enumerate(tolerance * np.linalg.norm(left, axis=0)):
        if (length := np.linalg.norm(left[:, position])) > least:
            kept.append(position)
            direction = left[:, position] / length
            left -= np.outer(direction, direction @ left)
    return kept


def unexplained(residuals: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Residual sums of squares; NaN where they are no more than rounding error."""
    squares = np.einsum("ij,ij->j", residuals, residuals)
    total = np.einsum("ij,ij->j", responses, responses)
    return np.where(squares > REDUNDANT**2 * total, squares, np.nan)
