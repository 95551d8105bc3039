"""Proportional-odds regression: logit P(Y <= j) = cutpoint[j] - x'β, as in R's ``clm``."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crossbiome.stats.regression.linear import orthonormal
from crossbiome.stats.regression.newton import (
    NOT_CONVERGED,
    SEPARATION,
    Derivatives,
    WeightedSquares,
    maximise,
    solve_definite,
)

COLLINEAR, NO_VARIATION = "cannot be told from other terms", "no variation"

# Shares of equal counts can differ in their last digits.
_TIED = 1e-12
_BLOCK_CELLS = 16_000
# Stands for the infinite outer cutpoints, and keeps the product of two exponentials finite.
_FAR = 300.0
_BOLDEST = 3.0


def quantile_categories(values: np.ndarray, groups: int = 5) -> np.ndarray:
    """Each column of samples x features as codes 0 to J - 1, with J at most ``groups``.

    Tied values go together to the quantile group of their middle rank, and empty groups are
    dropped. Zeros that fill the lowest group are therefore one category, of zeros alone.

    Examples
    --------
    >>> quantile_categories(np.array([0, 0, 0, 0, 0, 1, 2, 3, 4, 5.0]))
    array([0, 0, 0, 0, 0, 1, 2, 2, 3, 3])
    """
    values = np.asarray(values, dtype=float)
    count = len(values)
    rows = np.ascontiguousarray(values.reshape(count, -1).T)
    codes = np.empty(rows.shape, dtype=np.int64)
    step = max(1, _BLOCK_CELLS // count)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        order = np.argsort(block) + count * np.arange(len(block))[:, None]
        ascending = block.take(order)
        begins = np.ones(block.shape, dtype=bool)
        begins[:, 1:] = np.diff(ascending) > _TIED * np.abs(ascending[:, 1:])
        first = np.flatnonzero(begins)
        tied, rank = np.diff(first, append=block.size), first % count
        group = (2 * rank + tied) * groups // (2 * count)
        code = np.cumsum(np.diff(group, prepend=0) > 0)
        code = code - np.maximum.accumulate(code * (rank == 0))
        codes[start : start + step].put(order, np.repeat(code, tied))
    return codes.T.reshape(values.shape)


@dataclass(frozen=True, eq=False)
class OrdinalFit:
    """One response's model. A positive coefficient means higher categories.

    Attributes
    ----------
    covariance
        Of the cutpoints, then the coefficients: the inverse of the observed information.
    converged
        The likelihood is at its upper bound, so it and the fitted probabilities can be used.
    status
        Empty, or what is amiss. After ``separation`` the fit still counts as converged.
    diverging
        The coefficients that separation drives to infinity. The others keep their meaning.
    """

    cutpoints: np.ndarray
    coefficients: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    converged: bool
    status: str
    diverging: np.ndarray

    @property
    def se(self) -> np.ndarray:
        """The coefficients' standard errors."""
        return np.sqrt(np.diag(self.covariance)[len(self.cutpoints) :])


def fit_ordinal(
    codes: np.ndarray, design: np.ndarray, start: OrdinalFit | None = None
) -> OrdinalFit:
    """Fit one response by Newton's method.

    Parameters
    ----------
    codes
        Each sample's category, from 0 to J - 1. Each of them must occur.
    design
        Samples x columns, without an intercept. Column-major order saves a copy.
    start
        A fit of the same categories on the first columns of ``design``, such as a null model.
    """
    likelihood = OrdinalLikelihood(np.asarray(codes)[None], design)
    cuts, width = likelihood.cuts, design.shape[1]
    if cuts == 0:
        return _unfitted(cuts, width, NO_VARIATION)
    first = likelihood.start()
    if start is not None and start.converged:
        known = np.concatenate([start.cutpoints, start.coefficients])
        first[0] = np.pad(known, (0, cuts + width - len(known)))
    best = maximise(likelihood, first)
    estimates, covariance = best.parameters[0], best.covariance[0]
    # Redundant columns have huge variances, and only then is the rank worth its cost.
    suspect = not (np.diag(covariance) * likelihood.reach**2 < 1e4).all()
    if suspect and _is_collinear(design):
        return _unfitted(cuts, width, COLLINEAR)
    if not best.converged[0]:
        return _unfitted(cuts, width, NOT_CONVERGED)
    return OrdinalFit(
        cutpoints=estimates[:cuts],
        coefficients=estimates[cuts:],
        covariance=covariance,
        log_likelihood=float(best.log_likelihood[0]),
        converged=True,
        status=SEPARATION if best.diverging.any() else "",
        diverging=best.diverging[0, cuts:],
    )


def cumulative_probabilities(fit: OrdinalFit, design: np.ndarray) -> np.ndarray:
    """Samples x (J + 1): column j is P(Y < j), so the first is 0 and the last is 1."""
    distance = fit.cutpoints - (design @ fit.coefficients)[:, None]
    inner = 1 / (1 + np.exp(-np.clip(distance, -_FAR, _FAR)))
    return np.column_stack([np.zeros(len(design)), inner, np.ones(len(design))])


def _unfitted(cuts: int, width: int, status: str) -> OrdinalFit:
    return OrdinalFit(
        cutpoints=np.full(cuts, np.nan),
        coefficients=np.full(width, np.nan),
        covariance=np.full((cuts + width,) * 2, np.nan),
        log_likelihood=np.nan,
        converged=False,
        status=status,
        diverging=np.zeros(width, bool),
    )


def _is_collinear(design: np.ndarray) -> bool:
    return orthonormal(np.column_stack([np.ones(len(design)), design]))[0].shape[1] <= len(design.T)


class OrdinalLikelihood:
    """Responses (rows of ``codes``) with equally many categories; cutpoints, then coefficients.

    With u and l the distances from x'β to the cutpoints above and below a sample's category, its
    probability F(u) - F(l) is F(u) (1 - F(l)) (1 - exp(l - u)). The last factor is the same for a
    whole category, and the rest is two logistic regressions, so nothing cancels in the tails.
    """

    def __init__(self, codes: np.ndarray, design: np.ndarray) -> None:
        self.codes = np.ascontiguousarray(codes, dtype=np.intp)
        self.columns = np.ascontiguousarray(design.T, dtype=float)
        self.cuts, self.squares = int(self.codes.max()), WeightedSquares(self.columns)
        cells = self.codes + (self.cuts + 1) * np.arange(len(codes))[:, None]
        self.sizes = np.bincount(cells.ravel(), minlength=len(codes) * (self.cuts + 1))
        self.sizes = self.sizes.reshape(len(codes), -1)
        if not self.sizes.all():
            raise ValueError("Every category from 0 to the highest must occur.")
        self.with_ones = np.column_stack([np.ones(len(design)), design])
        self.corners = np.arange(self.codes.size).reshape(self.codes.shape)
        self.reach = np.concatenate([np.ones(self.cuts), np.ptp(self.columns, axis=1)])
        self.slopes = {"": self.cuts + np.arange(len(self.columns))}
        self.intercepts = [np.arange(self.cuts)]

    def start(self) -> np.ndarray:
        """Near the first step from zero coefficients, with the expected information."""
        shares = self.sizes / self.codes.shape[1]
        below = np.cumsum(shares, axis=1)
        residuals = np.take_along_axis(2 * below - shares - 1, self.codes, axis=1)
        means = self.columns.mean(axis=1)
        centred = self.columns - means[:, None]
        slopes = solve_definite((centred @ centred.T)[None], centred @ residuals.T)[0].T
        slopes *= 3 / (1 - (shares**3).sum(axis=1, keepdims=True))
        # With a rare category the step can be far too long.
        longest = np.abs(slopes @ centred).max(axis=1, keepdims=True)
        slopes *= _BOLDEST / np.maximum(longest, _BOLDEST)
        cutpoints = np.log(below[:, :-1] / (1 - below[:, :-1]))
        return np.hstack([cutpoints + slopes @ means[:, None], slopes])

    def derivatives(self, parameters: np.ndarray, responses: np.ndarray) -> Derivatives:
        cuts, (count, size) = self.cuts, parameters.shape
        cells, within_upper, within_lower = self._tails(parameters, responses)
        above, below = 1 - within_upper, 1 - within_lower
        upper_weight, lower_weight = above * within_upper, below * within_lower
        gaps, inner = np.diff(parameters[:, :cuts]), self.sizes[responses, 1:-1]
        value = np.log(within_upper * within_lower).sum(axis=1)
        value += (inner * np.log(-np.expm1(-gaps))).sum(axis=1)

        def by_category(terms: np.ndarray) -> np.ndarray:
            return np.bincount(cells.ravel(), terms.ravel()).reshape(count, cuts + 1)

        repulsion = inner / np.expm1(gaps)
        gradient = np.empty((count, size))
        gradient[:, :cuts] = by_category(above)[:, :-1] - by_category(below)[:, 1:]
        gradient[:, 1:cuts] += repulsion
        gradient[:, : cuts - 1] -= repulsion
        gradient[:, cuts:] = (below - above) @ self.columns.T

        # Row j + 1 holds each sample's weight at cutpoint j; the outer rows are those at infinity.
        samples = cells.shape[1]
        at_cut = np.zeros((count, cuts + 2, samples))
        places = cells * samples + self.corners[:count]
        at_cut.ravel()[places], at_cut.ravel()[samples:][places] = lower_weight, upper_weight
        totals = at_cut[:, 1:-1] @ self.with_ones
        information = np.zeros((count, size, size))
        information[:, :cuts, cuts:] = -totals[:, :, 1:]
        information[:, cuts:, :cuts] = information[:, :cuts, cuts:].transpose(0, 2, 1)
        information[:, cuts:, cuts:] = self.squares(upper_weight + lower_weight)
        stiffness, cut = repulsion / -np.expm1(-gaps), np.arange(cuts)
        information[:, cut, cut] = totals[:, :, 0]
        for first, second in ((cut[1:], cut[:-1]), (cut[:-1], cut[1:])):
            information[:, first, first] += stiffness
            information[:, first, second] = -stiffness
        return value, gradient, information

    def scores(self, parameters: np.ndarray, responses: np.ndarray, mix: np.ndarray) -> np.ndarray:
        cuts = self.cuts
        cells, within_upper, within_lower = self._tails(parameters, responses)
        repulsion = np.pad(1 / np.expm1(np.diff(parameters[:, :cuts])), [(0, 0), (1, 1)])
        apart = repulsion.take(cells)
        # Rows x cells of responses x categories: the weight of the cutpoint above, and below.
        padded = np.pad(mix[:, :, :cuts].swapaxes(0, 1), [(0, 0), (0, 0), (1, 1)])
        upper, lower = (
            side.reshape(len(padded), -1).take(cells, axis=1).swapaxes(0, 1)
            for side in (padded[:, :, 1:], padded[:, :, :-1])
        )
        mixed = mix[:, :, cuts:] @ self.columns * (within_upper - within_lower)[:, None]
        mixed += upper * (1 - within_upper + apart)[:, None]
        return mixed - lower * (1 - within_lower + apart)[:, None]

    def _tails(
        self, parameters: np.ndarray, responses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each response and sample: its cell of responses x categories, F(u) and 1 - F(l)."""
        cuts, count = self.cuts, len(responses)
        cells = self.codes[responses] + (cuts + 1) * np.arange(count)[:, None]
        # Counting from the first cutpoint keeps exp in range when a covariate is far from zero.
        origin = parameters[:, :1]
        odds = np.exp(np.clip(parameters[:, cuts:] @ self.columns - origin, -_FAR, _FAR))
        upper, lower = np.zeros((2, count, cuts + 1))
        lower[:, 1:] = np.exp(np.minimum(parameters[:, :cuts] - origin, _FAR))
        upper[:, :-1] = 1 / lower[:, 1:]
        return cells, 1 / (1 + upper.take(cells) * odds), odds / (odds + lower.take(cells))
