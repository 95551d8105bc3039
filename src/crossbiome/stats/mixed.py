"""Linear models with a random intercept for each subject, for many responses at once.

With r the ratio of subject to residual variance, generalised least squares keeps the variation
within subjects and shrinks the mean of a subject with k samples by 1 / (1 + kr). So a fit needs
only the cross-products within subjects and, for each k, those of the subjects' means.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crossbiome.stats.groups import group_averaging
from crossbiome.stats.missing import missing_patterns
from crossbiome.stats.regression.linear import (
    REDUNDANT_SQUARES,
    LinearFit,
    empty_fit,
    fit_linear,
    orthonormal,
    unexplained,
)
from crossbiome.stats.variance_search import best_variance

_LARGEST_RATIO = 1e8
# Cross-products held at once: 64 MB.
_BLOCK_CELLS = 8_000_000


def fit_mixed(design: np.ndarray, responses: np.ndarray, subject: np.ndarray) -> LinearFit:
    """Fit ``response ~ design + (1 | subject)`` by REML, with Satterthwaite's degrees of freedom.

    ``design`` is samples x columns, with its intercept, and ``responses`` samples x responses,
    where NaN leaves a sample out. ``subject`` labels each sample. The fit's ``coef``, ``se``,
    ``df`` and ``p`` are columns x responses; ``sd`` joins the subject and the residual variance.
    Where no subject has two samples, this is `fit_linear`.

    References
    ----------
    Kuznetsova, Brockhoff and Christensen 2017 (lmerTest), *J Stat Softw* 82(13).

    Examples
    --------
    Four subjects before and after, which gives the paired t-test:

    >>> design = np.column_stack([np.ones(8), [0, 1] * 4])
    >>> values = np.array([1.0, 2, 4, 6, 7, 8, 10, 12])
    >>> fit = fit_mixed(design, values[:, None], np.repeat([1, 2, 3, 4], 2))
    >>> np.round([fit.coef[1, 0], fit.se[1, 0], fit.df[1, 0]], 2).tolist()
    [1.5, 0.29, 3.0]
    """
    _, codes, sizes = np.unique(subject, return_inverse=True, return_counts=True)
    if len(sizes) == len(codes):
        return fit_linear(design, responses)
    fit = empty_fit(design, responses)
    strata = min(sizes.max(), len(sizes)) + 1
    width = max(1, _BLOCK_CELLS // (strata * (design.shape[1] + 1) ** 2 + len(codes)))
    for start in range(0, responses.shape[1], width):
        parts = []
        for rows, columns in missing_patterns(responses[:, start : start + width]):
            columns = columns + start
            fit.n[columns] = rows.sum()
            basis, to_coef = orthonormal(design[rows])
            if len(basis) > basis.shape[1] > 0:
                fit.df[:, columns] = len(basis) - basis.shape[1]
                y = responses[rows][:, columns]
                parts.append(_summarise(basis, to_coef, y, codes[rows], columns))
        if parts:
            _solve(_joined(parts), fit)
    return fit


@dataclass(frozen=True)
class _Sums:
    """What the likelihood needs. The first axis of every array is the response.

    A stratum is the variation within subjects (size 0), or the means of the subjects of one size.
    ``products`` holds, for each stratum, those of the design's basis and the OLS residual.
    """

    columns: np.ndarray
    products: np.ndarray
    sizes: np.ndarray
    subjects: np.ndarray
    to_coef: np.ndarray
    ols_coef: np.ndarray
    residual_df: np.ndarray


def _summarise(
    basis: np.ndarray, to_coef: np.ndarray, y: np.ndarray, subject: np.ndarray, columns: np.ndarray
) -> _Sums:
    projected = basis.T @ y
    residuals = y - basis @ projected
    varies = ~np.isnan(unexplained(residuals, y))
    projected, residuals, columns = projected[:, varies], residuals[:, varies], columns[varies]
    (n, rank), width, count = basis.shape, len(to_coef), len(columns)

    _, codes, sizes = np.unique(subject, return_inverse=True, return_counts=True)
    both = np.hstack([basis, np.zeros((n, width - rank)), residuals])
    means = group_averaging(codes) @ both
    distinct, subjects = np.unique(sizes, return_counts=True)
    strata = [both - means[codes], *(means[sizes == size] * np.sqrt(size) for size in distinct)]
    products = np.empty((count, len(strata), width + 1, width + 1))
    for position, stratum in enumerate(strata):
        x, r = stratum[:, :width], stratum[:, width:]
        products[:, position, :-1, :-1] = x.T @ x
        products[:, position, -1, :-1] = products[:, position, :-1, -1] = r.T @ x
        products[:, position, -1, -1] = np.einsum("ij,ij->j", r, r)
    # Unit pivots in place of redundant columns give every response a matrix of the same size.
    products[:, 0, range(rank, width), range(rank, width)] = 1
    padded = np.hstack([to_coef, np.zeros((width, width - rank))])
    return _Sums(
        columns=columns,
        products=products,
        sizes=np.tile(np.r_[0, distinct], (count, 1)),
        subjects=np.tile(np.r_[0, subjects], (count, 1)),
        to_coef=np.tile(padded, (count, 1, 1)),
        ols_coef=(to_coef @ projected).T,
        residual_df=np.full(count, n - rank),
    )


def _joined(parts: list[_Sums]) -> _Sums:
    """All responses together; those with fewer strata get empty ones."""

    def stacked(arrays: list[np.ndarray]) -> np.ndarray:
        shape = np.max([array.shape for array in arrays], axis=0)[1:]
        whole = np.zeros((sum(map(len, arrays)), *shape), dtype=arrays[0].dtype)
        start = 0
        for array in arrays:
            whole[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
            start += len(array)
        return whole

    return _Sums(**{name: stacked([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def _factor(sums: _Sums, ratio: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the weighted cross-products. Its last pivot is the residual norm."""
    count, strata, side, _ = sums.products.shape
    weights = 1 / (1 + sums.sizes * ratio[:, None])
    weighted = weights[:, None, :] @ sums.products.reshape(count, strata, side * side)
    return np.linalg.cholesky(weighted.reshape(count, side, side))


def _deviance(sums: _Sums, ratio: np.ndarray) -> np.ndarray:
    """-2 log restricted likelihood, with the residual variance profiled out."""
    pivots = 2 * np.log(np.diagonal(_factor(sums, ratio), axis1=1, axis2=2))
    subjects = (sums.subjects * np.log1p(sums.sizes * ratio[:, None])).sum(axis=1)
    return subjects + pivots[:, :-1].sum(axis=1) + sums.residual_df * pivots[:, -1]


def _estimates(sums: _Sums, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients and their variances (responses x columns), and the residual variance."""
    factor = _factor(sums, ratio)
    root = sums.to_coef @ np.linalg.inv(factor[:, :-1, :-1]).transpose(0, 2, 1)
    residual = factor[:, -1, -1] ** 2 / sums.residual_df
    coef = sums.ols_coef + np.einsum("mjk,mk->mj", root, factor[:, -1, :-1])
    return coef, (root**2).sum(axis=2) * residual[:, None], residual


def _solve(sums: _Sums, fit: LinearFit) -> None:
    # The ratio means something only if the design leaves variation both within and between
    # subjects. Without the first the samples are as good as unrelated; without the second,
    # nothing that differs only between subjects can be tested.
    between = sums.products[:, 1:, :-1, :-1].sum(axis=1)
    only_between = np.linalg.eigvalsh(between) > 1 - REDUNDANT_SQUARES
    between_df = sums.subjects.sum(axis=1) - only_between.sum(axis=1)
    identified = (between_df > 0) & (between_df < sums.residual_df)
    largest = np.where(identified, _LARGEST_RATIO, 0.0)
    ratio = best_variance(lambda ratio: _deviance(sums, ratio), 1 / sums.sizes.max(axis=1), largest)
    coef, variance, residual = _estimates(sums, ratio)

    # Satterthwaite: 1/df is half the variance of log(se²). Derivatives are taken in √ratio,
    # about which the deviance is even, so that an estimate of zero needs no special case.
    step = 1e-3 * (np.sqrt(ratio) + 0.1)
    below, above = (np.sqrt(ratio) - step) ** 2, (np.sqrt(ratio) + step) ** 2
    bend = _deviance(sums, below) - 2 * _deviance(sums, ratio) + _deviance(sums, above)
    slope = np.nan_to_num(np.log(_estimates(sums, above)[1] / _estimates(sums, below)[1]) / 2)
    inverse_df = 1 / sums.residual_df[:, None] + slope**2 / np.maximum(bend, 1e-12)[:, None]
    df = 1 / inverse_df

    # Where every subject's samples agree exactly, the likelihood has no maximum and each subject
    # counts once.
    copies = ratio > _LARGEST_RATIO / 2
    inflation = sums.residual_df[copies] / between_df[copies]
    df[copies] = between_df[copies, None]
    variance[copies] *= inflation[:, None]
    residual[copies] *= inflation

    untestable = (between_df == 0)[:, None] & (_estimates(sums, ratio + 1e4)[1] > 10 * variance)
    fit.coef[:, sums.columns] = coef.T
    fit.se[:, sums.columns] = np.where(untestable, np.nan, np.sqrt(variance)).T
    fit.df[:, sums.columns] = df.T
    fit.sd[sums.columns] = np.sqrt(residual * (1 + ratio))
