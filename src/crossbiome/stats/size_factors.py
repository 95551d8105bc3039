"""Size factors for samples x features counts: divide each sample by its own."""

import numpy as np

from crossbiome.stats.differential.ranks import centred_ranks


def tmm_factors(counts: np.ndarray) -> np.ndarray:
    """Trimmed mean of M-values, as edgeR's ``calcNormFactors``.

    A sample's effective library size is its factor times its total. The factors have a geometric
    mean of 1. No sample may be empty.
    """
    counts = counts[:, counts.any(axis=0)]
    totals = counts.sum(axis=1)
    upper_quartile = np.quantile(counts, 0.75, axis=1) / totals
    if np.median(upper_quartile) < 1e-20:
        reference = np.argmax(np.sqrt(counts).sum(axis=1))
    else:
        reference = np.argmin(np.abs(upper_quartile - upper_quartile.mean()))

    seen = counts[:, counts[reference] > 0]
    both = seen > 0
    shares = seen / totals[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log2(shares / shares[reference])
        level = np.log2(shares) + np.log2(shares[reference])
        variance = (1 - shares) / seen
        precision = 1 / (variance + variance[reference])
        kept = _central(ratio, both, 0.3) & _central(level, both, 0.05)
        means = np.sum(precision * ratio, axis=1, where=kept) / precision.sum(axis=1, where=kept)
    means = np.nan_to_num(means)
    return 2 ** (means - means.mean())


def _central(values: np.ndarray, valid: np.ndarray, trim: float) -> np.ndarray:
    """The valid entries that remain when each row loses the share ``trim`` at either end."""
    width = values.shape[1]
    centred = centred_ranks(np.where(valid, values, np.inf).T, tolerance=0).T
    ranks = np.rint(centred * width + width + 1) / 2
    size = valid.sum(axis=1, keepdims=True)
    cut = np.floor(size * trim)
    return valid & (ranks >= cut + 1) & (ranks <= size - cut)


def css_factors(counts: np.ndarray) -> np.ndarray:
    """Cumulative sum scaling, as metagenomeSeq's ``cumNorm``. No sample may be empty.

    The factor sums a sample's counts up to a quantile of its positive counts. That quantile is
    where the samples' distributions start to part from their mean, and at least the median.
    """
    positives = np.count_nonzero(counts, axis=1)
    ordered = np.sort(counts, axis=1)[:, -positives.max() :]
    width = ordered.shape[1]
    quantiles = _positive_quantiles(ordered, positives, np.linspace(0, 1, width))
    gap = np.median(np.abs(quantiles - ordered.mean(axis=0)), axis=0)
    parting = np.flatnonzero(np.abs(np.diff(gap)) > 0.1 * gap[1:])
    level = max(0.5, (parting[0] + 1) / width) if parting.size else 0.5
    limit = _positive_quantiles(ordered, positives, np.array([level]))
    return ordered.sum(axis=1, where=ordered <= limit)


def _positive_quantiles(
    ordered: np.ndarray, positives: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Samples x levels quantiles of the last ``positives`` entries of each sorted row."""
    width = ordered.shape[1]
    position = (positives[:, None] - 1) * levels
    below = position.astype(int)
    index = below + (width - positives)[:, None]
    low = np.take_along_axis(ordered, index, axis=1)
    high = np.take_along_axis(ordered, np.minimum(index + 1, width - 1), axis=1)
    return low + (position - below) * (high - low)


def positive_ratio_factors(counts: np.ndarray) -> np.ndarray:
    """DESeq2's ``poscounts``: the median ratio of a sample's positive counts to their features'
    geometric means, in which a zero counts as 1. An empty sample gets the typical factor.
    """
    logs = np.ma.log(counts)
    log_means = logs.filled(0).mean(axis=0)
    medians = np.ma.median((logs - log_means)[:, log_means > 0], axis=1)
    return np.exp((medians - medians.mean()).filled(0))
