"""The permutation law of a quadratic form in the dosages of a variant with few carriers.

Its far tail is set by the tightest clusters of people, which no few moments describe. So it is
measured once for some numbers of carriers, and a variant is placed among them by its skewness.
"""

import numpy as np
from scipy import special

from crossbiome.execution.kernel import kernel

_CARRIERS = (256, 96, 48, 24, 14, 9, 6, 4, 3, 2)
_LEAST_P = 1e-10
_KEPT = 0.25  # of the sets, at each level
_SETS_BY_CARRIERS, _FEWEST_SETS = 12_000, 200
_NORMAL = np.linspace(0, 40, 401)


class CarrierLaw:
    """Turns the deviate that e'Ae / e'e has for a normal e into that for shuffled dosages.

    Parameters
    ----------
    inner
        A, whose rows sum to 0.
    ratios, deviates
        The law for a normal e, from `ratio_deviates`.
    unexplained
        The share of a shuffled variant's squares that the covariates leave in e.
    """

    def __init__(
        self, inner: np.ndarray, ratios: np.ndarray, deviates: np.ndarray, unexplained: float
    ) -> None:
        people, order = len(inner), inner.diagonal().argsort()  # an order that no file decides
        inner = inner.astype(np.float32)[np.ix_(order, order)]
        skews, table = [0.0], [_NORMAL]
        for size in (size for size in _CARRIERS if size <= people / 4):
            share = size / people
            sums, tails = _set_tail(inner, size)
            if len(sums) < 2:
                continue
            normal = np.interp(sums / (size * (1 - share) * unexplained), ratios, deviates)
            true, most = -special.ndtri(tails), -special.ndtri(1 / special.comb(people, size))
            beyond = true[-1] * _NORMAL / max(normal[-1], true[-1])
            row = np.where(normal[-1] < _NORMAL, beyond, np.interp(_NORMAL, normal, true))
            table.append(np.minimum(row, np.minimum(_NORMAL, most)))
            skews.append((1 - 2 * share) / np.sqrt(share * (1 - share)))
        self._skews, self._table = np.array(skews), np.array(table)

    def corrected(self, normal: np.ndarray, skew: np.ndarray) -> np.ndarray:
        """A deviate is never raised. ``skew`` is that of each variant's dosages."""
        rows = np.array([np.interp(normal, _NORMAL, row) for row in self._table])
        place = np.interp(np.abs(skew), self._skews, np.arange(len(rows)))
        weights = np.maximum(1 - np.abs(place - np.arange(len(rows))[:, None]), 0)
        return np.minimum(normal, (weights * rows).sum(axis=0))


def _set_tail(inner: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rising sums of ``inner`` over the pairs of a random set, and the chance of so large a sum.

    By multilevel splitting: the sets with the highest sums are copied, and then wander among all
    sets whose sums are as high. So each level is a known share of the one before.
    """
    rng, people = np.random.default_rng(size), len(inner)
    count = max(_SETS_BY_CARRIERS // size, _FEWEST_SETS)
    sets = np.array([rng.choice(people, size, replace=False) for _ in range(count)])
    least_p = max(_LEAST_P, 1 / special.comb(people, size))
    level, p = -np.inf, 1.0
    levels, tails = [], []
    while p > least_p:
        offers = rng.integers(people, size=(count, size + min(size + 8, 28)))
        sums = _wander(inner, sets, level, offers)
        level = np.quantile(sums, 1 - _KEPT)
        above = np.flatnonzero(sums > level)
        if not len(above):
            break
        p *= len(above) / count
        sets = sets[np.resize(above, count)]
        levels.append(level)
        tails.append(p)
    return np.array(levels), np.array(tails)


@kernel
def _wander(inner: np.ndarray, sets: np.ndarray, level: float, offers: np.ndarray) -> np.ndarray:
    """Swap each member in turn for one on offer, unless the sum would fall to ``level``."""
    sums, size = np.zeros(len(sets)), sets.shape[1]
    for row, members in enumerate(sets):
        for first in members:
            for second in members:
                sums[row] += inner[first, second]
        for step, new in enumerate(offers[row]):
            old = members[step % size]
            change, taken = inner[new, new] + inner[old, old] - 2.0 * inner[new, old], False
            for member in members:
                change += 2 * (inner[new, member] - inner[old, member])
                taken |= member == new
            if not taken and sums[row] + change > level:
                members[step % size] = new
                sums[row] += change
    return sums
