"""The folds in which a learner chooses its own complexity."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

_FOLDS = 5
_FEWEST_COHORTS = 3


def inner_folds(y: np.ndarray, cohort: Any, subject: Any, random_state: Any) -> np.ndarray:
    """Each sample's fold: whole cohorts if there are enough, else balanced in ``y``."""
    subject = np.arange(len(y)) if subject is None else np.asarray(subject)
    names, study = np.unique(np.asarray(() if cohort is None else cohort, str), return_inverse=True)
    by_cohort = study if len(names) >= _FEWEST_COHORTS else None
    return deal_folds(y, by_cohort, subject, _FOLDS, check_random_state(random_state))


def deal_folds(
    y: np.ndarray,
    cohort: np.ndarray | None,
    subject: np.ndarray,
    folds: int,
    random: np.random.RandomState | np.random.Generator,
) -> np.ndarray:
    """Deal out cohorts (integer codes) like cards, largest first; without them, subjects by ``y``.

    A subject goes where its first sample does.
    """
    _, first, person = np.unique(subject, return_index=True, return_inverse=True)
    if cohort is None:
        groups, order = person, np.lexsort((random.permutation(len(first)), y[first]))
    else:
        groups, order = cohort[first][person], np.argsort(-np.bincount(cohort), kind="stable")
    return np.argsort(order)[groups] % folds
