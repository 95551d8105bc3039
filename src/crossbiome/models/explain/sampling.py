"""Shapley values of any model, estimated by changing a typical sample into the given one."""

from collections.abc import Callable

import numpy as np

from crossbiome.execution.threads import thread_map
from crossbiome.models.explain.additive import Additive

_ORDERS = 2  # each is also walked backwards, which is exact for interactions of two features
_MOST_STEPS = 1000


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
        for place in (*places, *(-own for own in places)) if steps else ():
            step = np.full(len(x), steps)
            step[differing] = place[differing].argsort().argsort() * steps // len(differing)
            changes = np.diff(score(np.where(step < np.arange(steps + 1)[:, None], x, typical)))
            terms[differing] += (changes / np.bincount(step[differing]))[step[differing]]
        return terms / (2 * _ORDERS)

    return Additive(float(score(typical[None, :])[0]), np.array(thread_map(of_sample, X)))
