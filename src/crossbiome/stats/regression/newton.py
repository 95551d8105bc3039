"""Maximum likelihood by Newton's method, for many responses at once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

NOT_CONVERGED, SEPARATION = "did not converge", "separation"

_ITERATIONS, _HALVINGS = 100, 30
# Twice the gain in log-likelihood that the next step promises.
_TOLERANCE = 1e-8
# At a finite maximum the last step is negligible; towards an infinite one it stays near 1.
_DRIFT = 0.02
_LONGEST_STEP, _STRIDES = 10.0, 7.0
_CACHED_CELLS = 250_000

Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each response: the log-likelihood, its gradient, and the observed information."""


class Likelihood(Protocol):
    """One model of several responses, each with its own parameters."""

    @property
    def reach(self) -> np.ndarray:
        """For each parameter, how far a unit change can move a linear predictor."""

    def derivatives(self, parameters: np.ndarray, responses: np.ndarray) -> Derivatives:
        """At one row of parameters for each of these responses. Impossible ones give NaN."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """Every array has one entry, row or matrix for each response.

    Attributes
    ----------
    converged
        The log-likelihood has reached its upper bound, be it at infinite parameters.
    diverging
        The parameters that are on their way to infinity. The others keep their meaning.
    """

    parameters: np.ndarray
    log_likelihood: np.ndarray
    covariance: np.ndarray
    converged: np.ndarray
    diverging: np.ndarray


def maximise(likelihood: Likelihood, start: np.ndarray, *, with_covariance: bool = True) -> Maximum:
    """Climb from ``start`` (responses x parameters), halving each step until it gains."""
    parameters, reach = np.array(start, dtype=float), likelihood.reach
    active = np.arange(len(parameters))
    converged, diverging = np.zeros(len(active), bool), np.zeros(parameters.shape, bool)
    promised = np.full(len(active), np.inf)
    with np.errstate(all="ignore"):
        value, gradient, information = likelihood.derivatives(parameters, active)
        active = active[np.isfinite(value + information.sum(axis=(1, 2)))]
        for _ in range(_ITERATIONS):
            step = solve_definite(information[active], gradient[active, :, None])[:, :, 0]
            promise = np.einsum("fk,fk->f", step, gradient[active])
            done, moves = promise < _TOLERANCE, np.abs(step) * reach
            # Towards infinity each step divides the promise by e, so several are taken at once.
            creeping = (np.abs(promise / promised[active] - 1 / np.e) < 0.04) & (promise < 1)
            promised[active] = promise
            if creeping.any():
                strides = np.clip(np.log(promise / _TOLERANCE) + 0.5, 1, _STRIDES)
                step *= np.where(creeping, strides, 1)[:, None]
            converged[active[done]], diverging[active[done]] = True, moves[done] > _DRIFT
            longest = _LONGEST_STEP + np.abs(parameters[active] * reach).max(axis=1) / 2
            step *= np.minimum(1, longest / moves.max(axis=1))[:, None]
            parameters[active[done]] += step[done]
            active, step = active[~done], step[~done]
            trying = active
            for _ in range(_HALVINGS):
                if not len(trying):
                    break
                trial = likelihood.derivatives(parameters[trying] + step, trying)
                gains = trial[0] >= value[trying] - 1e-13 * np.abs(value[trying])
                gains &= np.isfinite(trial[0] + trial[2].sum(axis=(1, 2)))
                moved = trying[gains]
                parameters[moved] += step[gains]
                value[moved], gradient[moved], information[moved] = (part[gains] for part in trial)
                trying, step = trying[~gains], step[~gains] / 2
            active = np.setdiff1d(active, trying, assume_unique=True) if len(trying) else active
            if not len(active):
                break
        covariance = np.full(information.shape, np.nan)
        if with_covariance:
            covariance[converged] = solve_definite(information[converged], np.eye(len(reach)))
    return Maximum(parameters, value, covariance, converged, diverging)


def solve_definite(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a stack of symmetric systems, with any curvature of the wrong sign turned round."""
    diagonal = np.abs(np.diagonal(matrices, axis1=1, axis2=2))
    scale = np.maximum(diagonal, 1e-30)[:, :, None] ** -0.5
    # Rounding can part the two triangles, and the check reads only one.
    scaled = (matrices + matrices.swapaxes(1, 2)) * scale * (scale.swapaxes(1, 2) / 2)
    if not _is_definite(scaled):
        for matrix in scaled:
            if not _is_definite(matrix):
                values, vectors = np.linalg.eigh(matrix)
                floor = 1e-13 * max(np.abs(values).max(), 1)
                matrix[:] = vectors * np.maximum(np.abs(values), floor) @ vectors.T
    return scale * np.linalg.solve(scaled, scale * right)


def _is_definite(matrices: np.ndarray) -> bool:
    try:
        return bool((np.diagonal(np.linalg.cholesky(matrices), axis1=-2, axis2=-1) > 1e-7).all())
    except np.linalg.LinAlgError:
        return False


class WeightedSquares:
    """X'WX for each row of weights, where ``columns`` is X' (columns x samples)."""

    def __init__(self, columns: np.ndarray) -> None:
        self.columns, self.products = columns, None
        width, samples = columns.shape
        # While the products of all pairs of columns fit the cache, one product serves all weights.
        if width * width * samples <= _CACHED_CELLS:
            first, second = np.nonzero(np.tri(width, dtype=bool))
            self.products, self.places = (
                columns[first] * columns[second],
                np.empty((width,) * 2, int),
            )
            self.places[first, second] = self.places[second, first] = np.arange(len(first))

    @cached_property
    def rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.columns.T)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        if self.products is not None:
            return (weights @ self.products.T)[:, self.places]
        squares = np.empty((len(weights), len(self.columns), len(self.columns)))
        for square, weight in zip(squares, weights, strict=True):
            # BLAS does half the work for the product of a matrix with itself.
            least = np.abs(weight).max() * np.finfo(float).epsneg
            if weight.min() > least:
                scaled = self.columns * np.sqrt(weight)
                square[:] = scaled @ scaled.T
                continue
            positive, negative = (self._scaled(side, least) for side in (weight, -weight))
            square[:] = positive.T @ positive - negative.T @ negative
        return squares + 0 * weights.sum(axis=1)[:, None, None]  # NaN stays NaN

    def _scaled(self, weights: np.ndarray, least: float) -> np.ndarray:
        """The samples whose weight would not be lost in rounding, times its root."""
        used = np.flatnonzero(weights > least)
        rows = self.rows.take(used, axis=0)
        rows *= np.sqrt(weights.take(used))[:, None]
        return rows
