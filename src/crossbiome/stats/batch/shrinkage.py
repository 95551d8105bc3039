"""ComBat's empirical Bayes step: a cohort's effects are pulled towards their mean over features."""

import numpy as np

from crossbiome.stats.batch.cohort_fit import CohortFit

_TOLERANCE = 1e-4
_MOST_ROUNDS = 1000


def shrunken_effects(
    fit: CohortFit,
    centre: np.ndarray,
    spread: np.ndarray,
    dispersions: np.ndarray,
    usable: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cohort's shift and scale against a common ``centre`` and ``spread``.

    ``dispersions`` are the raw estimates of the squared scales. Like ``usable`` and the results,
    they are cohorts x features. Where an entry is not usable, the shift is 0 and the scale 1.
    """
    shift, scale = np.zeros(usable.shape), np.ones(usable.shape)
    for cohort, kept in enumerate(usable):
        unit = spread[kept]
        location, dispersion = _posterior(
            (fit.levels[cohort, kept] - centre[kept]) / unit,
            dispersions[cohort, kept],
            fit.sizes[cohort, kept],
            fit.squares[cohort, kept] / unit**2,
        )
        shift[cohort, kept], scale[cohort, kept] = location * unit, np.sqrt(dispersion)
    return shift, scale


def _posterior(
    means: np.ndarray, dispersions: np.ndarray, sizes: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Normal and inverse gamma priors by moments, then the fixed point of the posterior means."""
    if len(means) < 2:  # one feature gives no prior
        return means, dispersions
    prior_mean, precision = means.mean(), sizes * means.var(ddof=1)
    typical = dispersions.mean()
    strength = 1 + typical**2 / (dispersions.var(ddof=1) or 1.0)
    location, dispersion = means, dispersions
    for _ in range(_MOST_ROUNDS):
        before = np.concatenate([location, dispersion])
        location = (precision * means + dispersion * prior_mean) / (precision + dispersion)
        errors = squares + sizes * (means - location) ** 2
        dispersion = (typical * strength + errors / 2) / (sizes / 2 + strength)
        # The originals divide by the signed value, so negative locations never delay the stop.
        change = np.abs(np.concatenate([location, dispersion]) - before)
        if (change <= _TOLERANCE * before)[before > 0].all():
            break
    return location, dispersion
