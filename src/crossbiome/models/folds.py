"""The folds in which a learner chooses its own complexity."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

_FOLDS = 5
_FEWEST_COHORTS = 3


def inner_folds(y: np.ndarray, cohort: Any, subject: Any, random_state: Any) -> np.ndarray:
    """Each sample's fold: whole cohorts if there are enough, else balanced in ``y``.

    A subject goes where its first sample does.
    """
    subject = np.arange(len(y)) if subject is None else np.asarray(subject)
    _, first, person = np.unique(subject, return_index=True, return_inverse=True)
    if cohort is not None:
        _, study, sizes = np.unique(
            np.asarray(cohort, dtype=str), return_inverse=True, return_counts=True
        )
        if len(sizes) >= _FEWEST_COHORTS:
            return _deal(np.argsort(-sizes, kind="stable"))[study[first]][person]
    shuffled = check_random_state(random_state).permutation(len(first))
    return _deal(np.lexsort((shuffled, y[first])))[person]


def _deal(order: np.ndarray) -> np.ndarray:
    """The fold of each item, when they are dealt out like cards in this order."""
    return np.argsort(order) % _FOLDS
