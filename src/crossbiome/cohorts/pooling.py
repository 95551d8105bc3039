"""Pooling the cohorts' estimates of every feature, and how much each cohort matters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.stats.differential.estimates import Estimates, skewed_p
from crossbiome.stats.meta import pool
from crossbiome.stats.regression.linear import t_interval, t_test


@dataclass(frozen=True)
class Pooling:
    """``estimator`` and ``interval`` are those of `pool`.

    Attributes
    ----------
    blocked
        Assume one effect common to all cohorts.
    noisy_errors
        Allow for the cohorts' standard errors being estimates, which matters in small samples.
    """

    estimator: str
    interval: str
    blocked: bool
    noisy_errors: bool


def pool_cohorts(cohorts: list[Estimates], how: Pooling) -> pd.DataFrame:
    """The table of `pool`, for independent cohorts. A lone estimate keeps its own test."""
    effect, se, p, df, skew = (
        np.array([getattr(cohort, name) for cohort in cohorts])
        for name in ("effect", "se", "p", "df", "skew")
    )
    interval = "wald" if how.blocked else how.interval
    table = pool(effect, se, estimator=how.estimator, interval=interval)
    count = table["cohorts"].to_numpy()
    tau2 = 0 if how.blocked else table["tau2"].fillna(0).to_numpy()
    weights = np.nan_to_num(1 / (se**2 + tau2))
    total = np.where(count > 0, weights.sum(axis=0), np.nan)
    pooled = np.nansum(weights * effect, axis=0) / total
    pooled_se = total**-0.5 if how.blocked else table["se"].to_numpy()
    # Each cohort's sampling error, as a share of the pooled standard error.
    noise = np.nan_to_num(weights * se) / np.sqrt(total)

    pooled_df = np.where(count == 1, np.fmin.reduce(df), np.inf)
    if interval == "knapp-hartung":
        pooled_df = np.where(count > 1, count - 1, pooled_df)
    elif how.noisy_errors:
        # Meier's variance of a mean with estimated weights, on Satterthwaite's degrees of freedom.
        share = noise**2
        inflation = 1 + 4 * np.nansum(share * (1 - weights / total) / df, axis=0)
        pooled_se = pooled_se * np.sqrt(inflation)
        with np.errstate(divide="ignore"):
            pooled_df = 1 / np.nansum(share**2 / df, axis=0)
    pooled_p = np.maximum(
        t_test(pooled, pooled_se, pooled_df),
        skewed_p(pooled / pooled_se, np.nansum(noise**3 * skew, axis=0)),
    )
    low, high = t_interval(pooled, pooled_se, pooled_df)
    return table.assign(
        effect=pooled,
        se=pooled_se,
        ci_low=low,
        ci_high=high,
        p=np.where(count == 1, np.fmin.reduce(p), pooled_p),
    )


def leave_cohorts_out(names: list[str], cohorts: list[Estimates], how: Pooling) -> pd.DataFrame:
    """The range of the pooled effect, and its largest p, as each cohort is left out in turn."""
    effect, p = np.full((2, len(cohorts), len(cohorts[0].p)), np.nan)
    for position in range(len(cohorts)) if len(cohorts) > 1 else ():
        rest = np.delete(np.arange(len(cohorts)), position)
        table = pool_cohorts([cohorts[i] for i in rest], how)
        effect[position], p[position] = table["effect"], table["p"]
    counted = np.isfinite([cohort.p for cohort in cohorts])
    counted &= counted.sum(axis=0) > 1
    effect[~counted] = p[~counted] = np.nan
    weakest = np.array(names, dtype=object)[np.nan_to_num(p, nan=-1).argmax(axis=0)]
    return pd.DataFrame(
        {
            "loo_effect_low": np.fmin.reduce(effect),
            "loo_effect_high": np.fmax.reduce(effect),
            "loo_p": np.fmax.reduce(p),
            "loo_cohort": np.where(counted.any(axis=0), weakest, ""),
        }
    )
