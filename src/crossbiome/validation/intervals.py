"""95% intervals of metrics: in one cohort, and for the mean over cohorts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

# Metrics that are no shares. Errors stay positive, and the rest within these bounds.
_POSITIVE = ("rmse", "mae")
_BOUNDS = {
    "r2": (-np.inf, 1),
    "pearson_r": (-1, 1),
    "auc difference": (-1, 1),
    "c_index difference": (-1, 1),
    "rmse difference": (-np.inf, np.inf),
}
# A share of pairs has at most this effective size for each subject of the smaller class: that of
# an AUC of 0.5 against countless controls. Near 1 a bootstrap would claim far more.
_PAIRWISE, _SIZE_PER_SUBJECT = ("auc", "c_index"), 3


class Estimate(NamedTuple):
    """``value`` and ``variance`` have one entry a metric."""

    value: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray | float
    """The variance's degrees of freedom."""
    support: float
    """Subjects in the smaller class. It stands in for the variance where no resample differs."""

    def interval(self, metrics: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Student's interval, on a scale that keeps each metric within its range."""
        quantile = stdtrit(self.freedom, 0.975)
        margin = np.array([[-1], [1]]) * quantile * np.sqrt(self.variance)
        with np.errstate(all="ignore"):
            by_ratio = self.value * np.exp(np.nan_to_num(margin / self.value))
        bounds = np.array([_BOUNDS.get(metric, (0, 1)) for metric in metrics], dtype=float)
        plain = (self.value + margin).clip(*bounds.T)
        kinds = [np.isin(metrics, _POSITIVE), np.isin(metrics, list(_BOUNDS))]
        wilson = self._wilson(quantile, np.isin(metrics, _PAIRWISE))
        low, high = np.select(kinds, [by_ratio, plain], wilson)
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def _wilson(self, quantile: np.ndarray, pairwise: np.ndarray) -> np.ndarray:
        """Wilson's interval at the sample size that would give a proportion this variance."""
        p = self.value.clip(0, 1)
        varies = (self.variance > 1e-20) & (p * (1 - p) > 1e-12)
        size = np.where(varies, p * (1 - p) / np.where(varies, self.variance, 1), np.inf)
        most = np.where(pairwise, _SIZE_PER_SUBJECT, np.where(varies, np.inf, 1)) * self.support
        size = np.minimum(size, most)
        spread = quantile**2 / size
        half = np.array([[-1], [1]]) * np.sqrt(spread * p * (1 - p) + spread**2 / 4)
        return ((p + spread / 2 + half) / (1 + spread)).clip(0, 1)


def resample_weights(
    strata: np.ndarray, subject: np.ndarray, draws: int, random: np.random.Generator
) -> np.ndarray:
    """Samples x (1 + ``draws``): a column of ones, then bootstrap draws of whole subjects.

    Each stratum is drawn apart, and so are the subjects that span several. From m subjects, m - 1
    are drawn (Rao and Wu), which keeps the variance unbiased in small cohorts.
    """
    _, first, person = np.unique(subject, return_index=True, return_inverse=True)
    kinds = strata[first]
    kinds[person[strata != kinds[person]]] = -1
    weights = np.ones((len(kinds), 1 + draws))
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        if (m := len(members)) > 1:
            drawn = random.integers(m, size=(m - 1, draws)) * draws + np.arange(draws)
            counts = np.bincount(drawn.ravel(), minlength=m * draws).reshape(m, draws)
            weights[members, 1:] = counts * (m / (m - 1))
    return weights[person]


def cohort_estimate(resampled: np.ndarray, support: int, training_share: float) -> Estimate:
    """From metrics x (1 + bootstrap draws), each averaged over the repeats of the folds.

    In k-fold schemes each pair of samples meets twice, as each trains the model that scores the
    other. Where there is little signal that doubles the variance which the bootstrap sees, so it is
    raised by the share of the training samples that come from the scored cohort.
    """
    variance = np.ma.masked_invalid(resampled[:, 1:]).var(axis=1, ddof=1).filled(np.nan)
    return Estimate(resampled[:, 0], variance * (1 + training_share), support - 1, support)


def mean_estimate(
    estimates: Sequence[Estimate], cohorts: Sequence[set[str]], *, train_each_other: bool
) -> Estimate:
    """The unweighted mean of estimates, each of which involves some ``cohorts``.

    The variation between cohorts comes from a jackknife that leaves one out at a time, and is never
    taken for less than the sampling variance. Where cohorts train each other's models, their
    errors are correlated, which the jackknife cannot see; the sampling variance is added for that.
    It is better known than the rest, so the degrees of freedom grow with its share.
    """
    if len(estimates) == 1:
        return estimates[0]
    values = np.array([estimate.value for estimate in estimates])
    names = sorted(set().union(*cohorts))
    involved = np.array([[name in group for group in cohorts] for name in names])
    # Estimates that share a cohort share its samples, so they average out no faster than cohorts.
    sampling = np.mean([estimate.variance for estimate in estimates], axis=0) / len(names)
    if involved.all(axis=1).any():
        between = values.var(axis=0, ddof=1) / len(values)
    else:
        without = np.array([values[~group].mean(axis=0) for group in involved])
        between = (len(names) - 1) * without.var(axis=0)
    between = np.maximum(between, sampling)
    variance = between + sampling * train_each_other
    inflation = np.divide(variance, between, out=np.ones_like(variance), where=between > 0)
    size = np.mean([estimate.support for estimate in estimates]) * len(names)
    return Estimate(values.mean(axis=0), variance, (len(names) - 1) * inflation, float(size))
