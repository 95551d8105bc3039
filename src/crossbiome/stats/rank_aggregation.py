"""One order of the samples from several models' orders. No label is used."""

import math

import numpy as np
from scipy import special
from scipy.stats import rankdata

from crossbiome.errors import InputError, choose
from crossbiome.execution.kernel import kernel

RANK_METHODS = ("mean", "geometric", "stuart", "rra", "barc")
# Scores that differ by rounding error alone are ties.
_DECIMALS = 10
_PRIOR_DEGREES = 3
# Below this width, in standard deviations, a uniform proposal is accepted more often.
_NARROW = 1.5


def aggregate_ranks(predictions: np.ndarray, method: str, seed: int = 0) -> np.ndarray:
    """Each sample's place in the combined order of samples x models, between 0 and 1.

    Higher means case, a larger value or a higher risk, as it does in ``predictions``. The score is
    (rank - 1/2) / samples: it is no probability, and it depends on the other samples.
    """
    lateness = _lateness(_ranks(predictions), choose(method, RANK_METHODS, "aggregation"), seed)
    return (rankdata(-lateness.round(_DECIMALS)) - 0.5) / len(lateness)


def _ranks(predictions: np.ndarray) -> np.ndarray:
    """1 for each model's highest prediction. Ties share the smallest rank."""
    predictions = np.asarray(predictions, dtype=float)
    if predictions.ndim != 2 or not predictions.size or not np.isfinite(predictions).all():
        raise InputError("Rank aggregation needs a finite prediction of each sample by each model.")
    return rankdata(-predictions, method="min", axis=0)


def _lateness(ranks: np.ndarray, method: str, seed: int) -> np.ndarray:
    """The method's score, on a scale where it neither underflows nor saturates."""
    if method == "barc":
        return -latent_means(ranks, seed)
    samples, models = ranks.shape
    ratios = np.sort(ranks, axis=1) / samples
    if method == "mean":
        return (ranks.mean(axis=1) / samples - 0.5) * math.sqrt(12 * models)
    if method == "geometric":
        return np.log(ratios).mean(axis=1)
    if method == "stuart":
        return _log_stuart(ratios)
    place = np.arange(1, models + 1)
    least = special.betainc(place, models - place + 1, ratios).min(axis=1)
    return np.log(models * np.maximum(least, np.finfo(float).tiny))


def _log_stuart(ratios: np.ndarray) -> np.ndarray:
    """The log probability that K sorted uniform values each lie below the row's sorted ratios.

    The published recursion alternates in sign and loses all its digits with many models. This one
    adds positive terms only: ``ways[j]`` is the volume in which j values lie below the latest
    ratio, and at least k must lie below the k-th.
    """
    samples, models = ratios.shape
    unit = ratios[:, -1] / models
    gaps = np.diff(ratios, axis=1, prepend=0).T / unit
    log_scale = special.gammaln(models + 1) + models * np.log(unit)
    ways = np.zeros((models + 1, samples))
    ways[0] = 1
    for gap in gaps:
        before, term = ways, np.ones(samples)
        ways = before[1:].copy()
        for added in range(1, len(before)):
            term = term * gap / added
            ways[added - 1 :] += before[:-added] * term
        largest = ways.max(axis=0)
        ways /= largest
        log_scale += np.log(largest)
    return log_scale


def latent_means(
    ranks: np.ndarray, seed: int, iterations: int = 1000, burn_in: int = 200
) -> np.ndarray:
    """The posterior mean of each sample's mu, from samples x rankers in which 1 is the top.

    This is Li, Yi and Liu's Bayesian aggregation of ranks (BARC), without covariates. Ranker k
    orders the samples as it does Z[k, i] ~ N(mu[i], 1), where mu[i] ~ N(0, variance) and the
    variance is scaled inverse chi-squared with 3 degrees of freedom and scale 1.
    """
    # The chain runs on sorted rows, so that the order of the samples cannot matter.
    patterns, pattern, copies = np.unique(ranks, axis=0, return_inverse=True, return_counts=True)
    ranks = np.ascontiguousarray(np.repeat(patterns, copies, axis=0).T, dtype=np.int64)
    rankers, samples = ranks.shape
    order = np.argsort(ranks, axis=1, kind="stable")
    random = np.random.default_rng(seed)
    latent = np.ascontiguousarray(-special.ndtri((rankdata(ranks, axis=1) - 0.5) / samples))
    variance, total = 1.0, np.zeros(samples)
    for iteration in range(iterations):
        precision, sums = rankers + 1 / variance, latent.sum(axis=0)
        # Ranks say nothing of the scale, so drawing it afresh is valid, and speeds up mixing.
        spread = np.square(latent).sum() - np.square(sums).sum() / precision
        scale = math.sqrt(random.chisquare(latent.size) / spread) if spread > 0 else 1.0
        latent *= scale
        expected = sums * (scale / precision)
        if iteration >= burn_in:
            total += expected
        mu = random.normal(expected, precision**-0.5)
        variance = (_PRIOR_DEGREES + mu @ mu) / random.chisquare(_PRIOR_DEGREES + samples)
        _draw_latent(latent, mu, ranks, order, random)
    summed = np.add.reduceat(total, np.cumsum(copies) - copies)
    return (summed / copies / (iterations - burn_in))[pattern.ravel()]


@kernel
def _draw_latent(
    latent: np.ndarray,
    mu: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
    random: np.random.Generator,
) -> None:
    """Redraws each value between those ranked just above and just below it. Ties are free."""
    rankers, samples = latent.shape
    for k in range(rankers):
        z, rank, place = latent[k], ranks[k], order[k]
        start, end, ceiling = 0, 0, math.inf
        while start < samples:
            floor, after = -math.inf, end
            while after < samples and rank[place[after]] == rank[place[end]]:
                floor = max(floor, z[place[after]])
                after += 1
            lowest = math.inf
            for position in range(start, end):
                i = place[position]
                z[i] = mu[i] + _truncated_normal(floor - mu[i], ceiling - mu[i], random)
                lowest = min(lowest, z[i])
            start, end, ceiling = end, after, lowest


@kernel
def _truncated_normal(low: float, high: float, random: np.random.Generator) -> float:
    """A standard normal value within bounds, by rejection from the proposal that suits them."""
    sign = 1.0
    if high < 0:
        low, high, sign = -high, -low, -1.0
    peak = max(low, 0.0)
    while True:
        if (high - low) * max(peak, 1.0) < _NARROW:
            value = low + (high - low) * random.random()
            penalty = (value * value - peak * peak) / 2
        elif low > 0:
            rate = (low + math.sqrt(low * low + 4)) / 2
            value = low - math.log(1 - random.random()) / rate
            penalty = (value - rate) ** 2 / 2 if value <= high else math.inf
        else:
            value = random.standard_normal()
            penalty = 0.0 if low <= value <= high else math.inf
        chance = random.random()
        if chance < 1 - penalty or chance < math.exp(-penalty):
            return sign * value
