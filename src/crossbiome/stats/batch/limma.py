"""limma's ``removeBatchEffect``: each cohort moves to a common mean, and keeps its spread."""

import numpy as np

from crossbiome.stats.batch.cohort_fit import CohortFit


def common_scale(fit: CohortFit, reference: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's centre, in which all cohorts count equally, and a spread of 1."""
    centre = fit.levels.mean(axis=0) if reference is None else fit.levels[reference]
    return centre, np.ones(len(centre))


def effects(fit: CohortFit, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cohort's shift and scale."""
    return fit.levels - centre, np.ones(fit.levels.shape)
