"""From knockoff statistics to a selection whose false discovery rate is controlled.

A statistic ``W`` is large and positive for a feature that beats its knockoff. For a null feature,
its sign is a coin toss.
"""

import numpy as np

from crossbiome.stats.multiple import adjust_p


def knockoff_threshold(statistics: np.ndarray, fdr: float, *, plus: bool = True) -> float:
    """The least t > 0 with ``(plus + #{W <= -t}) / max(1, #{W >= t}) <= fdr``, or infinity.

    Selecting ``W >= t`` controls the false discovery rate with ``plus``, and otherwise the mean of
    ``false / (selected + 1 / fdr)``.

    Examples
    --------
    >>> knockoff_threshold(np.array([6, 5, 4, 3, 2, -1, 0]), 0.2)
    2.0
    """
    candidates, above, below = _counts(statistics)
    return float(candidates.min(where=_within(plus + below, above, fdr), initial=np.inf))


def knockoff_e_values(statistics: np.ndarray, level: float) -> np.ndarray:
    """``p [W >= t] / (1 + #{W <= -t})``, whose expected sum over the null features is at most p.

    That holds wherever t stops, as long as it rises without looking at the signs above it. It stops
    at the knockoff+ threshold of ``level``, or where no knockoff wins any more: going on from
    there would only lose features.
    """
    candidates, above, below = _counts(statistics)
    stops = _within(1 + below, above, level) | (below == 0)
    threshold = candidates.min(where=stops, initial=np.inf)
    return len(statistics) * (statistics >= threshold) / (1 + np.sum(statistics <= -threshold))


def aggregate_repeats(statistics: np.ndarray, fdr: float) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean e-value over the rows of ``statistics``, and its q-value by e-BH.

    Selecting ``q <= fdr`` controls the false discovery rate, however the repeats depend on each
    other. The e-values are made for this ``fdr``, so the q-values serve no other.
    """
    e_values = np.mean([knockoff_e_values(repeat, fdr / 2) for repeat in statistics], axis=0)
    with np.errstate(divide="ignore"):
        # Rounding matters: five unanimous features have a q-value of exactly 0.2.
        return e_values, adjust_p(1 / e_values).round(12)


def fewest_discoveries(fdr: float) -> int:
    """Knockoff+ and e-BH select either nothing, or at least this many features."""
    return int(np.ceil(round(1 / fdr, 9)))


def _counts(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each non-zero size t, with ``#{W >= t}`` and ``#{W <= -t}``."""
    ordered = np.sort(statistics).astype(float)
    candidates = np.unique(abs(ordered[ordered != 0]))
    above = len(ordered) - np.searchsorted(ordered, candidates)
    return candidates, above, np.searchsorted(ordered, -candidates, side="right")


def _within(false: np.ndarray, selected: np.ndarray, fdr: float) -> np.ndarray:
    return false / np.maximum(selected, 1) <= fdr
