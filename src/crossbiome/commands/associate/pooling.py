"""Pooling the cohorts' answers for one term."""

import numpy as np
import pandas as pd

from crossbiome.cohorts.pooling import Pooling, pool_cohorts
from crossbiome.commands.associate.fitting import ABSENT, Answers
from crossbiome.commands.associate.options import AssociateOptions
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.regression.nested import Adjustment, chi_squared_p
from crossbiome.stats.regression.newton import solve_definite


def pool_answers(cohorts: list[Answers], options: AssociateOptions) -> tuple[Answers, pd.DataFrame]:
    """The pooled answers, and `stats.meta.pool`'s row for each effect of each feature.

    Each effect is pooled by itself. Several are then tested together, by their covariance.
    """
    features, size = cohorts[0].effect.shape
    estimates = [
        Estimates.wald(own.effect.ravel(), own.se.ravel(), own.residual_df.repeat(size))
        for own in cohorts
    ]
    how = Pooling(options.estimator, options.interval, blocked=False, noisy_errors=True)
    table = pool_cohorts(estimates, how)
    effect, se, p, tau2 = (
        table[name].to_numpy().reshape(features, size) for name in ("effect", "se", "p", "tau2")
    )
    counted: np.ndarray = np.isfinite([own.p for own in estimates]).reshape(
        len(cohorts), features, size
    )
    contributes, df = counted.any(axis=2), np.isfinite(effect).sum(axis=1)
    number = contributes.sum(axis=0)

    pooled = Answers.blank(features, size, 0)
    pooled.effect, pooled.covariance = effect, se[:, :, None] ** 2 * np.eye(size)
    pooled.df = np.where(df > 0, df, np.nan)
    pooled.n = np.where(contributes, [own.n for own in cohorts], 0).sum(axis=0)
    flags = np.where(contributes, [own.adjustments for own in cohorts], 0)
    # Wald's test pools them, so a cap on the likelihood ratio matters only for a lone cohort.
    pooled.adjustments = np.bitwise_or.reduce(flags) & np.where(
        number > 1, ~int(Adjustment.CAPPED), -1
    )
    pooled.statistic = np.where(df > 0, _joint(cohorts, counted, np.nan_to_num(tau2)), np.nan)
    residual_df = np.where(contributes, [own.residual_df for own in cohorts], 0).sum(axis=0)
    if options.interval == "knapp-hartung":
        residual_df = number - 1
    for value in np.unique(residual_df[df > 1]):
        rows = (df > 1) & (residual_df == value)
        pooled.p[rows] = chi_squared_p(pooled.statistic[rows], df[rows], value)
    single = df == 1
    pooled.p[single] = np.fmin.reduce(p, axis=1)[single]
    pooled.statistic[single] = np.nansum((effect / se) ** 2, axis=1)[single]
    for own, lone in zip(cohorts, contributes & (number == 1), strict=True):
        pooled.statistic[lone], pooled.df[lone] = own.statistic[lone], own.df[lone]
        pooled.p[lone] = own.p[lone]

    reasons = np.array([own.status for own in cohorts])
    # The largest cohort that has the feature best explains why there is no estimate.
    telling = np.where(reasons == ABSENT, -1, [own.n for own in cohorts]).argmax(axis=0)
    pooled.status = np.where(np.isnan(pooled.p), reasons[telling, np.arange(features)], "")
    return pooled, table


def _joint(cohorts: list[Answers], counted: np.ndarray, tau2: np.ndarray) -> np.ndarray:
    """Wald's statistic of the generalised least-squares mean of the cohorts' effects.

    Each effect's variance grows by its τ², and the correlations stay those within the cohort.
    """
    size = tau2.shape[1]
    total, weighted = np.zeros((len(tau2), size, size)), np.zeros((len(tau2), size, 1))
    for own, known in zip(cohorts, counted, strict=True):
        both = known[:, :, None] & known[:, None, :]
        growth = np.sqrt(1 + tau2 / own.se**2)
        covariance = own.covariance * growth[:, :, None] * growth[:, None, :]
        weights = solve_definite(np.where(both, covariance, np.eye(size)), np.eye(size)) * both
        total += weights
        weighted += weights @ np.where(known, own.effect, 0)[:, :, None]
    total += (counted.sum(axis=0) == 0)[:, :, None] * np.eye(size)
    return (weighted * solve_definite(total, weighted)).sum(axis=(1, 2))
