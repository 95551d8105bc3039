"""What a sample would show if it had been sequenced less deeply.

``reads`` are counts if they are ``whole``. Otherwise they are abundances in units of the sample's
limit of detection, where a feature is seen with the chance 1 - exp(-reads).
"""

import numpy as np
from scipy import special

_LOWEST = 6  # distinct values of a sample show whether they are multiples of one read
_MOST_IN_LEAST, _OFF_STEP = 10, 0.1
_LIMIT_QUANTILE = 0.1
_NEARLY_NORMAL = 25  # the variance from which a binomial law needs no exact quantiles
_SURENESS = 120  # Giles's bound has 160


def expected_after_thinning(
    reads: np.ndarray, shares: np.ndarray, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each cell is still seen, and the mean of its natural log if it is.

    ``reads`` is samples x features; ``shares`` and ``whole`` have one entry a sample. The mean
    log of a count is taken from two moments, to within 0.03. An empty cell gets two zeros.

    Examples
    --------
    >>> expected_after_thinning(np.array([[0, 1, 2]]), np.array([0.5]), np.array([True]))[0]
    array([[0.  , 0.5 , 0.75]])
    """
    cells = np.flatnonzero(reads != 0)
    rows, held = cells // reads.shape[1], reads.take(cells)
    share, counted = shares[rows], whole[rows]
    mean = held * share
    if whole.any():
        held = np.where(counted, np.maximum(np.rint(held), 1), held)
        with np.errstate(divide="ignore"):
            seen = -np.expm1(held * np.log1p(-shares)[rows])
        given_seen = held * share / seen
        scatter = (1 - share + held * share) / given_seen - 1  # the squared relative deviation
        log = np.log(given_seen) - scatter / 2
    else:
        seen = log = mean
    if not whole.all():
        seen = np.where(counted, seen, np.expm1(-mean) / np.expm1(-held))
        log = np.where(counted, log, np.log(mean))
    presence, logs = np.zeros((2, *reads.shape))
    presence.put(cells, seen)
    logs.put(cells, log)
    return presence, logs


def log_score(presence: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Like log(reads + 0.5), over the prevalence, so that it rises by the log fold change."""
    return presence * (logs + 1) / np.maximum(presence.mean(axis=0), 1e-12)


def binomial_quantile(chance: np.ndarray, reads: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The reads that remain, at these quantiles of their law. ``chance`` may have several rows."""
    z, variance = special.ndtri(chance), reads * share * (1 - share)
    guess = reads * share + z * np.sqrt(variance) + (z**2 - 1) * ((1 - 2 * share) / 6)
    few = np.flatnonzero(variance < _NEARLY_NORMAL)
    of_few = (values.take(few, axis=-1) for values in (guess, z, chance, reads, share))
    guess[..., few] = _exact_quantile(*of_few)
    return np.minimum(np.maximum(np.rint(guess), 0), reads)


def _exact_quantile(
    guess: np.ndarray, z: np.ndarray, chance: np.ndarray, reads: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """The distribution function is slow, so it settles only what a better guess leaves open.

    The next term of the expansion and the bound on the rest follow Giles (2016), ACM TOMS 42:7.
    """
    mixing, square = share * (1 - share), z**2
    variance = np.maximum(reads * mixing, 1e-12)
    guess = guess + z * (14 * mixing - 2 - (1 + 2 * mixing) * square) / (72 * np.sqrt(variance))
    rounded = np.rint(guess)
    doubt = (4 + square * (2 + square)) / (_SURENESS * variance)
    some, not_all = chance > (1 - share) ** reads, chance <= 1 - share**reads
    kept = np.where(not_all, np.minimum(np.maximum(rounded, 1), reads - 1), reads) * some
    unsure = np.flatnonzero(some & not_all & (reads > 2) & (np.abs(guess - rounded) + doubt > 0.5))
    while unsure.size:
        k, u, cells = kept.take(unsure), chance.take(unsure), unsure % len(reads)
        n, s = reads[cells].astype(int), share[cells]
        step = (special.bdtr(k, n, s) < u).astype(int) - (special.bdtr(k - 1, n, s) >= u)
        kept.put(unsure, k + step)
        unsure = unsure[step != 0]
    return kept


def least_amounts(values: np.ndarray) -> np.ndarray:
    """Three rows: each sample's least value, the size of one read, and its limit of detection.

    Where a sample's lowest values are no multiples of a common step, one read is NaN. The limit
    is a low quantile of its values: unlike the least, that does not fall as richness rises.
    """
    ordered = np.sort(np.where(values > 0, values, np.inf), axis=1)
    ordered[np.isinf(ordered[:, 0]), 0] = 1
    limit_rank = (np.isfinite(ordered).sum(axis=1) * _LIMIT_QUANTILE).astype(int)
    least, limit = ordered[:, 0], ordered[np.arange(len(values)), limit_rank]
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = np.inf
    ratios = np.sort(ordered, axis=1)[:, :_LOWEST] / least[:, None]
    ratios[np.isinf(ratios)] = 0
    read, enough = np.full(len(values), np.nan), np.count_nonzero(ratios, axis=1) >= _LOWEST / 2
    for reads in range(_MOST_IN_LEAST, 0, -1):
        fits = enough & (np.abs(ratios * reads - np.rint(ratios * reads)) < _OFF_STEP).all(axis=1)
        read[fits] = least[fits] / reads
    return np.array([least, read, limit])


def rounding_steps(least: np.ndarray) -> float:
    """How many steps of rounding the typical sample's least value has; infinite without any."""
    step = 10 ** np.floor(np.log10(least.min()) + 1e-6)
    rounded = np.allclose(least / step, np.rint(least / step), rtol=0, atol=1e-3)
    return float(np.median(least) / step) if rounded else np.inf
