"""Which samples train and which are tested. No subject is ever on both sides of a split."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from crossbiome.execution.seeds import derive_seed
from crossbiome.options.models import Scheme
from crossbiome.validation.targets import Target

SCHEMES: tuple[Scheme, ...] = get_args(Scheme)


@dataclass(frozen=True, eq=False)
class Split:
    """``train`` and ``test`` are row positions; ``source`` names the training samples."""

    scheme: str
    source: str
    train: np.ndarray
    test: np.ndarray
    repeat: int = 1
    fold: int = 1
    withheld: int = 0
    """How many samples were taken out of ``train`` because their subject is tested."""
    outer_test: np.ndarray | None = None
    """Of a split within another's training samples: the rows that the other tests."""


@dataclass(frozen=True, eq=False)
class Splitter:
    """Makes the splits of each scheme from the samples' labels, cohorts and subject codes."""

    target: Target
    y: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    folds: int = 5
    repeats: int = 1
    seed: int = 0

    def splits(self, scheme: str, among: np.ndarray | None = None) -> list[Split]:
        """Splits among the rows of a mask (default: all), for any scheme but ``external``."""
        usable = np.ones(len(self.y), bool) if among is None else among
        members = {
            name: usable & (self.cohort == name) for name in sorted(set(self.cohort[usable]))
        }
        if scheme == "cv":
            return list(self._k_fold(scheme, "pooled", np.flatnonzero(usable)))
        if scheme == "lodo":
            return [self.holding_out(scheme, "others", usable & ~m, m) for m in members.values()]
        inside = [
            split
            for name, own in members.items()
            for split in self._k_fold(scheme, name, np.flatnonzero(own))
        ]
        if scheme == "within":
            return inside
        between = [
            self.holding_out(scheme, source, members[source], own)
            for source in members
            for name, own in members.items()
            if name != source
        ]
        return between + inside

    def holding_out(self, scheme: str, source: str, train: np.ndarray, test: np.ndarray) -> Split:
        """A split from two masks, without the training samples of any tested subject."""
        tested = train & np.isin(self.subject, self.subject[test])
        rows = np.flatnonzero(train & ~tested), np.flatnonzero(test)
        return Split(scheme, source, *rows, withheld=int(tested.sum()))

    def _k_fold(self, scheme: str, source: str, rows: np.ndarray) -> Iterator[Split]:
        kinds = self.target.strata(self.y[rows])
        strata = np.unique(self.cohort[rows], return_inverse=True)[1] * (kinds.max() + 1) + kinds
        folds = max(2, min(self.folds, self.target.support(self.y[rows], self.subject[rows])))
        for repeat in range(1, self.repeats + 1):
            random = np.random.default_rng(derive_seed(self.seed, "folds", source, repeat))
            fold = _deal(strata, self.subject[rows], folds, random)
            for number in np.unique(fold):
                held_out = fold == number
                yield Split(
                    scheme, source, rows[~held_out], rows[held_out], repeat, int(number) + 1
                )


def _deal(
    strata: np.ndarray, subject: np.ndarray, folds: int, random: np.random.Generator
) -> np.ndarray:
    """Each sample's fold. A subject goes to the fold that most lacks samples like its own.

    scikit-learn's StratifiedGroupKFold does the like, but takes longer than the forests do.
    """
    _, person, sizes = np.unique(subject, return_inverse=True, return_counts=True)
    holds = np.zeros((len(sizes), strata.max() + 1))
    np.add.at(holds, (person, strata), 1)
    filled, fold = np.zeros((folds, holds.shape[1])), np.empty(len(sizes), int)
    totals = np.zeros(folds)
    # Large subjects go first, but in a loose order, so that repeats differ.
    for one in np.argsort(-sizes * random.uniform(0.5, 1, len(sizes)), kind="stable"):
        fold[one] = np.argmin(filled @ holds[one] + totals / (len(subject) + 1))
        filled[fold[one]] += holds[one]
        totals[fold[one]] += sizes[one]
    return fold[person]
