"""The units that get a score: one cohort's samples, as predicted from one source of training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.recipe import Recipe
from crossbiome.validation.metrics import resample_weights, weighted_metrics
from crossbiome.validation.splits import FEWEST_PER_CLASS, Split, subjects_by_class

_DRAWS = 500


@dataclass(frozen=True, eq=False)
class Cell:
    """``rows`` are tested once in each repeat of ``splits``."""

    source: str
    cohort: str
    rows: np.ndarray
    splits: Sequence[Split]
    inputs: Inputs

    @property
    def y(self) -> np.ndarray:
        return self.inputs.y[self.rows]

    @property
    def smaller_class(self) -> int:
        return min(subjects_by_class(self.y, self.inputs.subject[self.rows]))

    @property
    def obstacle(self) -> str:
        """Why no metric can be estimated here, if none can."""
        if self.smaller_class == 0:
            return f"the cohort has no {'controls' if self.y.any() else 'cases'}"
        if self.smaller_class < FEWEST_PER_CLASS:
            return f"a class has fewer than {FEWEST_PER_CLASS} subjects"
        return ""

    @property
    def is_diagonal(self) -> bool:
        """Whether it is in the transfer matrix, and yet no transfer."""
        return self.splits[0].scheme == "cross" and self.source == self.cohort

    @property
    def training_share(self) -> float:
        """The share of the training samples that are among ``rows``."""
        train = self.splits[0].train
        return float(np.isin(train, self.rows).sum() / max(len(train), 1))

    def weights(self) -> np.ndarray:
        """The bootstrap draws. They are the same for every recipe, so differences are paired."""
        random = np.random.default_rng(derive_seed(self.inputs.seed, "bootstrap", self.cohort))
        return resample_weights(self.y, self.inputs.subject[self.rows], _DRAWS, random)

    def failure(self, recipe: Recipe, fits: Fits) -> str:
        return next(filter(None, (fits[recipe, split].failure for split in self.splits)), "")

    def resampled(self, recipe: Recipe, fits: Fits, weights: np.ndarray) -> np.ndarray:
        """Metrics x weightings, from each repeat's predictions, averaged over the repeats."""
        scores: dict[int, np.ndarray] = defaultdict(lambda: np.empty(len(self.inputs.y)))
        for split in self.splits:
            scores[split.repeat][split.test] = fits[recipe, split].scores
        repeats = [weighted_metrics(self.y, score[self.rows], weights) for score in scores.values()]
        return np.mean(repeats, axis=0)


def cells_of(splits: Sequence[Split], inputs: Inputs) -> list[Cell]:
    """The cells of one scheme's splits."""
    covering = defaultdict(list)
    for split in splits:
        for cohort in set(inputs.cohort[split.test]):
            covering[split.source, cohort].append(split)
    cells = []
    for (source, cohort), own in sorted(covering.items()):
        tested = np.unique(np.concatenate([split.test for split in own]))
        cells.append(Cell(source, cohort, tested[inputs.cohort[tested] == cohort], own, inputs))
    return cells
