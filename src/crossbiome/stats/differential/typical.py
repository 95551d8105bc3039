"""The shift that all features of a composition share, which is no finding about any of them."""

import numpy as np

LEAST_TO_BORROW_FROM = 10
_WIDTH, _STEPS = 0.7, 12
_LEAST_HOLDERS, _LEAST_PREVALENCE = 4, 0.1


def common_enough(holders: np.ndarray, samples: int) -> np.ndarray:
    """Which features are in enough samples for their effects to have one peak."""
    return holders >= max(_LEAST_HOLDERS, _LEAST_PREVALENCE * samples)


def typical_effect(effect: np.ndarray, se: np.ndarray, skew: np.ndarray) -> tuple[float, float]:
    """The commonest effect, and the variance that it has beyond the effects' weighted mean.

    It is a weighted mean in which effects count less the further they lie from it (Welsch's
    estimator), so a quarter of the features may change one way, which would drag a median along.
    The peak of a skewed estimate lies beside its mean, by an amount that is put back.
    Both numbers are zero with under ten features.
    """
    known = np.isfinite(effect + se)
    if known.sum() < LEAST_TO_BORROW_FROM:
        return 0.0, 0.0
    se = np.maximum(se[known], max(np.quantile(se[known], 0.1), 1e-9))  # no few features rule
    effect = effect[known] + se * skew[known] / (2 + 2 * _WIDTH**2)
    order = effect.argsort()
    below = np.cumsum(1 / se[order])
    centre = effect[order[np.searchsorted(below, below[-1] / 2)]]
    width = _WIDTH * se * max(1, 1.48 * np.median(np.abs(effect - centre) / se))
    for _ in range(_STEPS):
        weights = np.exp(-0.5 * ((effect - centre) / width) ** 2) / se**2
        centre = weights @ effect / weights.sum()
    return centre, 1 / np.sum(se**-2.0)
