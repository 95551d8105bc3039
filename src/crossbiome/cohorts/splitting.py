"""Splitting a study into cohorts whose estimates are independent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from crossbiome.data.study import Study
from crossbiome.execution.threads import thread_map
from crossbiome.stats.groups import in_main_cohort
from crossbiome.stats.meta import POOLED

Found = TypeVar("Found")
Derived = TypeVar("Derived")


@dataclass(frozen=True)
class ByCohort(Generic[Found]):
    """Something for each cohort, by name.

    Attributes
    ----------
    cohorts
        From all of a cohort's samples. This is what is reported for it.
    independent
        With each subject only in the cohort that has most of its samples. This is what is pooled.
        Where a cohort shares no subject, it is the same object as in ``cohorts``.
    """

    cohorts: dict[str, Found]
    independent: dict[str, Found]

    def map(
        self, function: Callable[[Found], Derived], *, parallel: bool = False
    ) -> "ByCohort[Derived]":
        """Apply a function once to each distinct entry."""
        distinct = {id(item): item for item in (*self.cohorts.values(), *self.independent.values())}
        results = (thread_map if parallel else map)(function, distinct.values())
        derived = dict(zip(distinct, results, strict=True))
        return ByCohort(
            {name: derived[id(item)] for name, item in self.cohorts.items()},
            {name: derived[id(item)] for name, item in self.independent.items()},
        )


def split_study(study: Study) -> ByCohort[np.ndarray]:
    """The positions of each cohort's samples.

    Where values are missing, `missing_patterns` of these rows gives each feature's samples.
    """
    main = in_main_cohort(study.subject, study.cohort)
    cohorts = {name: np.flatnonzero(study.cohort == name) for name in study.cohorts}
    return ByCohort(
        cohorts,
        {name: rows if main[rows].all() else rows[main[rows]] for name, rows in cohorts.items()},
    )


def scopes(study: Study) -> dict[str, np.ndarray]:
    """For permutation tests: the rows of all samples and, if there are several cohorts, of each."""
    cohorts = split_study(study).cohorts if len(study.cohorts) > 1 else {}
    return {POOLED: np.arange(len(study.y))} | cohorts
