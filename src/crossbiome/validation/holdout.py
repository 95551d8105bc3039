"""Splits inside a training set, whose predictions stand in for those of a new cohort."""

from dataclasses import replace

import numpy as np

from crossbiome.execution.seeds import derive_seed
from crossbiome.validation.splits import Split, Splitter
from crossbiome.validation.targets import FEWEST_TO_TRAIN

_FOLDS, _FEWEST_COHORTS = 5, 3


def cohort_groups(cohort: np.ndarray, among: np.ndarray, most: int) -> list[np.ndarray]:
    """Masks of at most ``most`` groups of whole cohorts, about equal in size, within ``among``."""
    names, sizes = np.unique(cohort[among], return_counts=True)
    groups = [np.zeros(len(cohort), bool) for _ in range(min(most, len(names)))]
    for name in names[np.argsort(-sizes, kind="stable")]:
        min(groups, key=np.count_nonzero)[among & (cohort == name)] = True
    return groups


def leaving_out(splitter: Splitter, among: np.ndarray, groups: list[np.ndarray]) -> list[Split]:
    """Each group against the rest of ``among``, where that rest is enough to train on.

    A group's cohorts are tested one by one, as steps that adapt to them expect. There are no
    splits if they would test too few of a class, as when one cohort holds all the controls.
    """
    splits = []
    for group in groups:
        whole = splitter.holding_out("lodo", "others", among & ~group, among & group)
        if _enough(splitter, whole.train):
            names = splitter.cohort[whole.test]
            splits += [
                Split("lodo", "others", whole.train, whole.test[names == name])
                for name in sorted(set(names))
            ]
    tested = np.concatenate([np.empty(0, int), *(split.test for split in splits)])
    return splits if _enough(splitter, tested) else []


def _enough(splitter: Splitter, rows: np.ndarray) -> bool:
    return splitter.target.support(splitter.y[rows], splitter.subject[rows]) >= FEWEST_TO_TRAIN


def inner_splits(splitter: Splitter, among: np.ndarray, most: int) -> list[Split]:
    """Cohorts left out in at most ``most`` groups; k-fold where that cannot be done."""
    if splits := leaving_out(splitter, among, cohort_groups(splitter.cohort, among, most)):
        return splits
    return _k_fold(splitter, among, min(most, _FOLDS))


def tuning_splits(splitter: Splitter) -> list[Split]:
    """Splits that can each be scored: by cohort if three or more can, and otherwise k-fold."""

    def scorable(splits: list[Split]) -> list[Split]:
        y, subject, support = splitter.y, splitter.subject, splitter.target.support
        return [s for s in splits if all(support(y[r], subject[r]) for r in (s.train, s.test))]

    by_cohort = scorable(splitter.splits("lodo"))
    if len(by_cohort) >= _FEWEST_COHORTS:
        return by_cohort
    return scorable(_k_fold(splitter, None, _FOLDS))


def _k_fold(splitter: Splitter, among: np.ndarray | None, folds: int) -> list[Split]:
    inner = replace(splitter, folds=folds, repeats=1, seed=derive_seed(splitter.seed, "inner"))
    return inner.splits("cv", among)
