"""Choosing the best of many pipelines, and what the choice is really worth.

Both functions take ``draws``: pipelines x units x (1 + bootstrap draws) of a score for which higher
is better. A unit is a cohort or a fold, and all pipelines share the same resamples.
"""

import numpy as np

_HOPELESS_Z = 2.5
# Samples that train each other's models share their luck. That adds from none of the sampling
# variance (erratic learners) to all of it (smooth ones); this is the middle.
_SHARED = 0.5


def _mean_and_noise(draws: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pipeline's mean over units, and pipelines x draws of the error of that mean.

    The error is that of resampled units, plus a part that they share and so cannot show.
    """
    values, units = draws[:, :, 0], draws.shape[1]
    mean = values.mean(axis=1)
    within = np.nan_to_num(draws[:, :, 1:] - values[:, :, None]).mean(axis=1)
    within -= within.mean(axis=1, keepdims=True)
    random = np.random.default_rng(seed)
    if units == 1:
        return mean, np.sqrt(1 + _SHARED) * within
    pulls = random.standard_normal((units, within.shape[1])) / np.sqrt(units * (units - 1))
    return mean, np.sqrt(_SHARED) * within + (values - mean[:, None]) @ pulls


def corrected_best(draws: np.ndarray, seed: int) -> float:
    """The score to expect of the winner, without the luck that made it win.

    As in the bootstrap bias correction of Tsamardinos et al., each draw picks a winner on resampled
    predictions and scores it on what the draw left out. Here that is the mirror image: the mean
    plus an error picks, and the mean minus the same error scores. The two are independent.
    """
    mean, noise = _mean_and_noise(draws, seed)
    noise = np.hstack([noise, -noise])
    winners = (mean[:, None] + noise).argmax(axis=0)
    scores = mean[winners] - noise[winners, np.arange(len(winners))]
    return float(scores.mean())


def hopeless(draws: np.ndarray, seed: int) -> np.ndarray:
    """Which pipelines trail the leader by more than 2.5 standard errors of that gap."""
    mean, noise = _mean_and_noise(draws, seed)
    leader = mean.argmax()
    return mean[leader] - mean > _HOPELESS_Z * (noise - noise[leader]).std(axis=1)
