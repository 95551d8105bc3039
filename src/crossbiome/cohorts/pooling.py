"""Pooling the cohorts' estimates of every feature, and how much each cohort matters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossbiome.options.studies import PoolingOptions
from crossbiome.stats.differential.estimates import Estimates, skewed_p
from crossbiome.stats.meta import pool
from crossbiome.stats.regression.linear import t_interval, t_test
from crossbiome.stats.regression.newton import solve_definite

_POOLED_AT_ONCE = 20_000  # features, which bounds the temporary arrays
HETEROGENEITY = ["cohorts", "tau2", "i2", "cochran_q", "cochran_p"]


@dataclass(frozen=True)
class Pooling:
    """How estimates are pooled.

    Attributes
    ----------
    common_effect
        Assume one effect common to all cohorts.
    noisy_errors
        Allow for the cohorts' standard errors being estimates, which matters in small samples.
    """

    options: PoolingOptions = field(default_factory=PoolingOptions)
    common_effect: bool = False
    noisy_errors: bool = False

    @property
    def knapp_hartung(self) -> bool:
        return self.options.interval == "knapp-hartung" and not self.common_effect


def pool_cohorts(cohorts: Sequence[Estimates], how: Pooling) -> pd.DataFrame:
    """The columns of `stats.meta.pool`, for all features of a scan in independent cohorts.

    The weights are 1 / (se² + τ²). A lone estimate keeps its own test.
    """
    starts = range(0, max(len(cohorts[0].p), 1), _POOLED_AT_ONCE)
    spans = [slice(start, start + _POOLED_AT_ONCE) for start in starts]
    blocks = [[cohort.take(span) for cohort in cohorts] for span in spans]
    between = pd.concat([_heterogeneity(block, how) for block in blocks], ignore_index=True)
    # Every feature's τ² is known here, before any of them is used.
    tau2 = np.zeros(len(between)) if how.common_effect else between["tau2"].fillna(0).to_numpy()
    means = (_mean(block, tau2[span], how) for block, span in zip(blocks, spans, strict=True))
    return pd.concat(means, ignore_index=True).join(between)


def _heterogeneity(cohorts: list[Estimates], how: Pooling) -> pd.DataFrame:
    effects, errors = [fit.effect for fit in cohorts], [fit.se for fit in cohorts]
    return pool(effects, errors, estimator=how.options.estimator)[HETEROGENEITY]


@np.errstate(divide="ignore", invalid="ignore")
def _mean(cohorts: list[Estimates], tau2: np.ndarray, how: Pooling) -> pd.DataFrame:
    """The weighted mean with its interval and test. Arrays are cohorts x features."""
    effect, se, p, df, skew = (
        np.array([getattr(cohort, name) for cohort in cohorts])
        for name in ("effect", "se", "p", "df", "skew")
    )
    weights = np.nan_to_num(1 / (se**2 + tau2))
    count = (weights > 0).sum(axis=0)
    total = np.where(count > 0, weights.sum(axis=0), np.nan)
    mean, mean_se = np.nansum(weights * effect, axis=0) / total, total**-0.5
    mean_df = np.where(count == 1, np.fmin.reduce(df), np.inf)
    # Each cohort's sampling error, as a share of the pooled standard error.
    noise = np.nan_to_num(weights * se) / np.sqrt(total)
    if how.knapp_hartung:
        scatter = np.nansum(weights * (effect - mean) ** 2, axis=0)
        rescaled = (count > 1) & (scatter > 1e-20)  # identical effects would get no width
        mean_se *= np.where(rescaled, np.sqrt(scatter / (count - 1)), 1)
        mean_df = np.where(count > 1, count - 1, mean_df)
    elif how.noisy_errors:
        # Meier's variance of a mean with estimated weights, on Satterthwaite's degrees of freedom.
        share = noise**2
        mean_se *= np.sqrt(1 + 4 * np.nansum(share * (1 - weights / total) / df, axis=0))
        mean_df = 1 / np.nansum(share**2 / df, axis=0)
    mean_p = t_test(mean, mean_se, mean_df)
    if np.nan_to_num(skew).any():
        mean_p = np.maximum(mean_p, skewed_p(mean / mean_se, np.nansum(noise**3 * skew, axis=0)))
    mean_p = np.where(count == 1, np.fmin.reduce(p), mean_p)
    low, high = t_interval(mean, mean_se, mean_df)
    return pd.DataFrame(
        {"effect": mean, "se": mean_se, "ci_low": low, "ci_high": high, "p": mean_p}
    )


def leave_cohorts_out(cohorts: Mapping[str, Estimates], how: Pooling) -> pd.DataFrame:
    """The range of the pooled effect, and its largest p, as each cohort is left out in turn."""
    counted = np.isfinite([cohort.p for cohort in cohorts.values()])
    counted &= counted.sum(axis=0) > 1
    effect, p = np.full((2, *counted.shape), np.nan)
    for position, left_out in enumerate(cohorts if len(cohorts) > 1 else ()):
        table = pool_cohorts([fit for name, fit in cohorts.items() if name != left_out], how)
        effect[position], p[position] = table["effect"], table["p"]
    effect[~counted] = p[~counted] = np.nan
    weakest = np.array(list(cohorts), dtype=object)[np.nan_to_num(p, nan=-1).argmax(axis=0)]
    return pd.DataFrame(
        {
            "loo_effect_low": np.fmin.reduce(effect),
            "loo_effect_high": np.fmax.reduce(effect),
            "loo_p": np.fmax.reduce(p),
            "loo_cohort": np.where(counted.any(axis=0), weakest, ""),
        }
    )


def joint_wald(
    effects: np.ndarray, covariances: Sequence[np.ndarray], tau2: np.ndarray
) -> np.ndarray:
    """For a term of several effects, Wald's statistic of their generalised least-squares mean.

    Each effect's variance grows by its τ², and the correlations stay those within the cohort.

    Parameters
    ----------
    effects
        Cohorts x features x effects; NaN where a cohort has no estimate.
    covariances
        For each cohort, features x effects x effects.
    tau2
        Features x effects, from `pool_cohorts`.
    """
    features, size = tau2.shape
    total, weighted = np.zeros((features, size, size)), np.zeros((features, size, 1))
    for effect, within in zip(effects, covariances, strict=True):
        known = np.isfinite(effect)
        both = known[:, :, None] & known[:, None, :]
        se = np.sqrt(np.where(known, np.diagonal(within, axis1=1, axis2=2), np.nan))
        growth = np.sqrt(1 + np.nan_to_num(tau2) / se**2)
        covariance = within * growth[:, :, None] * growth[:, None, :]
        weights = solve_definite(np.where(both, covariance, np.eye(size)), np.eye(size)) * both
        total += weights
        weighted += weights @ np.nan_to_num(effect)[:, :, None]
    total += np.isnan(effects).all(axis=0)[:, :, None] * np.eye(size)
    return (weighted * solve_definite(total, weighted)).sum(axis=(1, 2))
