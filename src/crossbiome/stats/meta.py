"""Random-effects meta-analysis of many features at once, as in metafor.

References
----------
Viechtbauer 2010, *J Stat Softw* 36(3).
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from crossbiome.errors import choose
from crossbiome.stats.regression.linear import LinearFit, t_interval, t_test
from crossbiome.stats.variance_search import best_variance

POOLED = "pooled"
ESTIMATORS = ("reml", "dl")
INTERVALS = ("wald", "knapp-hartung")

# Features searched together: few enough for their arrays to stay in the processor's cache.
_BLOCK = 4096


def pool(
    effects: ArrayLike, errors: ArrayLike, *, estimator: str = "reml", interval: str = "wald"
) -> pd.DataFrame:
    """Pool each feature's effects with weights 1 / (se² + τ²).

    Parameters
    ----------
    effects, errors
        Estimates and standard errors, cohorts x features (or one feature's, as a vector). A
        cohort counts for a feature where both are finite and the error is positive.
    estimator
        Of the between-cohort variance τ²: ``reml``, or ``dl`` for DerSimonian-Laird.
    interval
        ``wald`` (normal), or ``knapp-hartung`` (rescaled error, t on cohorts - 1 degrees of
        freedom). A lone cohort passes through with a Wald interval.

    Returns
    -------
    One row a feature: ``effect``, ``se``, ``ci_low``, ``ci_high`` (95%), ``p``, ``cohorts`` (how
    many counted), ``tau2``, ``i2`` (percent), ``cochran_q`` and ``cochran_p``. What cannot be
    estimated is NaN.

    Examples
    --------
    >>> pool([0.2, 0.4], [0.1, 0.1]).loc[0, ["effect", "se", "i2"]].round(3).tolist()
    [0.3, 0.1, 50.0]
    """
    estimator = choose(estimator, ESTIMATORS, "estimator")
    interval = choose(interval, INTERVALS, "interval")
    y, variance = usable(effects, errors)
    between = heterogeneity(y, variance, estimator)
    cohorts, tau2 = between["cohorts"].to_numpy(), between["tau2"].to_numpy()
    df = np.where(cohorts > 1, cohorts - 1, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        effect, total, scatter = _weighted(y, 1 / (variance + np.nan_to_num(tau2)))
        se, test_df = np.where(cohorts > 0, total**-0.5, np.nan), np.full(len(total), np.inf)
        if interval == "knapp-hartung":
            # Identical effects would get an interval of no width.
            rescaled = (cohorts > 1) & (scatter > 1e-20)
            se = np.where(rescaled, se * np.sqrt(scatter / df), se)
            test_df = np.where(cohorts > 1, df, np.inf)
        low, high = t_interval(effect, se, test_df)
        p = t_test(effect, se, test_df)
    columns = {"effect": effect, "se": se, "ci_low": low, "ci_high": high, "p": p}
    return pd.DataFrame(columns).join(between)


@np.errstate(divide="ignore", invalid="ignore")
def heterogeneity(y: np.ndarray, variance: np.ndarray, estimator: str) -> pd.DataFrame:
    """The columns of `pool` from ``cohorts`` on, for the matrices of `usable`."""
    cohorts = np.isfinite(variance).sum(axis=0)
    df = np.where(cohorts > 1, cohorts - 1, np.nan)
    weights = 1 / variance
    _, total, cochran = _weighted(y, weights)
    spread = total - (weights**2).sum(axis=0) / total
    tau2 = np.maximum((cochran - df) / spread, 0)
    if estimator == "reml":
        several = np.flatnonzero(cohorts > 1)
        for start in range(0, len(several), _BLOCK):
            block = several[start : start + _BLOCK]
            tau2[block] = _reml(y.take(block, axis=1), variance.take(block, axis=1))
    columns = {
        "cohorts": cohorts,
        "tau2": tau2,
        "i2": 100 * tau2 / (tau2 + df / spread),
        "cochran_q": np.where(cohorts > 1, cochran, np.nan),
        "cochran_p": np.where(df > 0, special.chdtrc(df, cochran), np.nan),
    }
    return pd.DataFrame(columns)


def leave_one_out(
    effects: ArrayLike, errors: ArrayLike, *, estimator: str = "reml", interval: str = "wald"
) -> list[pd.DataFrame]:
    """For each cohort in turn, the table of `pool` without that cohort.

    ``effects`` and ``errors`` are cohorts x features, and each table has a row for each feature.

    Examples
    --------
    >>> tables = leave_one_out([0.2, 0.4, 0.9], [0.1, 0.1, 0.1])
    >>> [table["effect"].round(2).item() for table in tables]
    [0.65, 0.55, 0.3]
    """
    y, variance = usable(effects, errors)
    left_out = np.eye(len(y), dtype=bool)[:, :, None]
    return [
        pool(np.where(mask, np.nan, y), np.sqrt(variance), estimator=estimator, interval=interval)
        for mask in left_out
    ]


def standardised_difference(fit: LinearFit, column: int) -> tuple[np.ndarray, np.ndarray]:
    """A coefficient in units of the standard deviation within groups, and its standard error.

    For a 0/1 column alone this is Hedges' g, with the large-sample variance
    1/n₁ + 1/n₂ + g²/(2n). With covariates or a random intercept, the coefficient is divided by
    the standard deviation that the fixed effects leave unexplained.

    Both results have an entry for each response of ``fit``.

    Examples
    --------
    >>> from crossbiome.stats.regression.linear import fit_linear
    >>> design = np.column_stack([np.ones(6), [0, 0, 0, 1, 1, 1]])
    >>> fit = fit_linear(design, np.array([[1.0], [2], [3], [3], [4], [5]]))
    >>> np.round(standardised_difference(fit, 1), 2).tolist()
    [[1.6], [0.94]]
    """
    df = np.where(fit.df[column] > 1, fit.df[column], np.nan)
    unbiasing = np.exp(special.gammaln(df / 2) - special.gammaln((df - 1) / 2)) / np.sqrt(df / 2)
    effect = unbiasing * fit.coef[column] / fit.sd
    return effect, np.sqrt((fit.se[column] / fit.sd) ** 2 + effect**2 / (2 * (df + 2)))


def usable(effects: ArrayLike, errors: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Effects and variances as matrices, in which a missing effect is 0 with infinite variance."""
    y, se = np.asarray(effects, dtype=float), np.asarray(errors, dtype=float)
    if y.shape != se.shape:
        raise ValueError(f"Effects have shape {y.shape}, but their errors {se.shape}.")
    if y.ndim == 1:
        y, se = y[:, None], se[:, None]
    known = np.isfinite(y) & np.isfinite(se) & (se > 0)
    return np.where(known, y, 0.0), np.where(known, se**2, np.inf)


def _weighted(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted mean, the total weight and the weighted sum of squares."""
    total = weights.sum(axis=0)
    mean = np.einsum("kf,kf->f", weights, y) / total
    deviation = y - mean
    return mean, total, np.einsum("kf,kf,kf->f", weights, deviation, deviation)


def _reml(y: np.ndarray, variance: np.ndarray) -> np.ndarray:
    absent = np.isinf(variance)

    def deviance(tau2: np.ndarray) -> np.ndarray:
        weights = 1 / (variance + tau2)
        _, total, scatter = _weighted(y, weights)
        return scatter + np.log(total) - np.log(weights + absent).sum(axis=0)

    observed = np.where(absent, np.nan, y)
    small = variance.min(axis=0)
    span = np.nanmax(observed, axis=0) - np.nanmin(observed, axis=0)
    return best_variance(deviance, small, span**2 + small)
