"""A score as a baseline and terms that add up to it, and sampled Shapley values of any model."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crossbiome.execution.threads import thread_map

_ORDERS = 2  # each is also walked backwards, which is exact for interactions of two features
_MOST_STEPS = 1000
_LEAST_GAP = 1e-6


def sampled_shapley(
    score: Callable[[np.ndarray], np.ndarray], X: np.ndarray, typical: np.ndarray
) -> Additive:
    """Features change one at a time, and each is credited with the change in score that follows.

    All samples share the orders, so a sample's terms do not depend on the others. Where more
    features differ than there are steps, those of one step share its change equally.
    """
    random = np.random.default_rng(0)
    places = [random.permutation(len(typical)) for _ in range(_ORDERS)]

    def of_sample(x: np.ndarray) -> np.ndarray:
        terms, differing = np.zeros(len(x)), np.flatnonzero(x != typical)
        steps = min(len(differing), _MOST_STEPS)
        for place in (*places, *(-forward for forward in places)) if steps else ():
            step = np.full(len(x), steps)
            step[differing] = place[differing].argsort().argsort() * steps // len(differing)
            changes = np.diff(score(np.where(step < np.arange(steps + 1)[:, None], x, typical)))
            terms[differing] += (changes / np.bincount(step[differing]))[step[differing]]
        return terms / (2 * _ORDERS)

    return Additive(float(score(typical[None, :])[0]), np.array(thread_map(of_sample, X)))


class Additive(NamedTuple):
    """``base`` is the score that all samples start from; ``terms`` are samples x columns."""

    base: float
    terms: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.base + self.terms.sum(axis=1)

    def through(self, link: Callable[[np.ndarray], np.ndarray]) -> Additive:
        """The same on the scale of ``link(total)``. A sample's terms keep their proportions."""
        gap = self.terms.sum(axis=1)
        gap = np.where(np.abs(gap) < _LEAST_GAP, _LEAST_GAP, gap)
        base = float(link(np.array([self.base]))[0])
        return Additive(base, self.terms * ((link(self.base + gap) - base) / gap)[:, None])
