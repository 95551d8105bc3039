"""One order of the samples from several models' orders. No label is used."""

import math

import numpy as np
from scipy import special
from scipy.stats import rankdata

from crossbiome.errors import InputError, choose
from crossbiome.stats.barc import latent_means

RANK_METHODS = ("mean", "geometric", "stuart", "rra", "barc")
# Scores that differ by rounding error alone are ties.
_DECIMALS = 10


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
