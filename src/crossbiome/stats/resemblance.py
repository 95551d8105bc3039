"""How much more alike the samples of a group are than others. No samples x samples matrix."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from crossbiome.stats.groups import centre_within, group_averaging, group_codes

_TINY = 1e-12


class Resemblance(NamedTuple):
    """``share`` is the adjusted R squared of the groups, which is near their intraclass
    correlation. ``dimensions`` is how many independent columns the values are worth."""

    share: float = 0.0
    p: float = 1.0
    dimensions: float = 1.0


def directions(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Rows less their stratum's mean, at length 1, so that no odd sample outweighs the rest."""
    centred = centre_within(values, group_codes(strata))
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), _TINY)


def resemblance(values: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> Resemblance:
    """The analysis of variance of all columns together, by groups within strata.

    This is PERMANOVA's F. In place of permutations, both its degrees of freedom are multiplied by
    the effective number of columns, tr(S)² / tr(S²) (Box 1954, corrected as by Huynh and Feldt).
    """
    groups, strata = group_codes(groups), group_codes(strata)
    cells = group_codes(groups, strata)
    sizes, strata_sizes = np.bincount(groups), np.bincount(strata)
    free = len(groups) - len(strata_sizes)
    between = len(sizes) - np.sum(np.bincount(cells)[cells] / sizes[groups] / strata_sizes[strata])
    within = free - between
    centred = centre_within(values, strata)
    total = np.vdot(centred, centred)
    if min(between, within) < 0.1 or total < _TINY:
        return Resemblance()
    explained = sizes @ np.square(group_averaging(groups) @ centred).sum(axis=1)
    residual = max(total - explained, _TINY * total) / within
    gram = centred.T @ centred if len(centred) > centred.shape[1] else centred @ centred.T
    seen = total**2 / np.vdot(gram, gram)
    dimensions = np.clip(((free + 1) * seen - 2) / max(free - seen, _TINY), 1, values.shape[1])
    p = fdtrc(between * dimensions, within * dimensions, explained / between / residual)
    return Resemblance(1 - residual * free / total, p, dimensions)


def beyond_neighbours(rows: np.ndarray, ranks: np.ndarray) -> tuple[float, float]:
    """How much more alike `directions` of one rank are than those of adjacent ranks.

    It is near 0 on a scale, such as age or day. The second value is its variance, times the
    number of dimensions.
    """
    ranks = np.unique(ranks, return_inverse=True)[1]
    sizes = np.bincount(ranks)
    sums = (group_averaging(ranks) @ rows) * sizes[:, None]
    pairs, adjacent_pairs = sizes @ (sizes - 1), sizes[1:] @ sizes[:-1]
    same = (np.vdot(sums, sums) - np.vdot(rows, rows)) / pairs
    adjacent = np.vdot(sums[1:], sums[:-1]) / adjacent_pairs
    return (same - adjacent) / max(1 - adjacent, _TINY), float(2 / pairs + 1 / adjacent_pairs)
