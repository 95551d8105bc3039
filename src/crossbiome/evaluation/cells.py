"""The units that get a score: one cohort's samples, as predicted from one source of training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.pipeline.integration import weighing
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.intervals import resample_weights
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_SCORE

_DRAWS = 500
# Weights that follow the other samples' labels make a metric vary up to this much more than a
# bootstrap of the finished scores shows (verification/simulations/integration.py).
_LOSO_SPREAD = 1.8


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
    def support(self) -> int:
        return self.inputs.target.support(self.y, self.inputs.subject[self.rows])

    @property
    def obstacle(self) -> str:
        """Why no metric can be estimated here, if none can."""
        return self.inputs.lacks(self.rows, FEWEST_TO_SCORE)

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
        return resample_weights(
            self.inputs.target.groups(self.y), self.inputs.subject[self.rows], _DRAWS, random
        )

    def failure(self, recipe: Recipe, fits: Fits) -> str:
        return next(filter(None, (fits[recipe, split].failure for split in self.splits)), "")

    def resampled(self, recipe: Recipe, fits: Fits, weights: np.ndarray) -> np.ndarray:
        """Metrics x weightings, from each repeat's predictions, averaged over the repeats."""
        repeats = []
        for repeat in sorted({split.repeat for split in self.splits}):
            own = [split for split in self.splits if split.repeat == repeat]
            tested = np.concatenate([split.test for split in own])
            scores = np.concatenate([fits[recipe, split].scores for split in own])
            order = np.argsort(tested)
            places = order[np.searchsorted(tested, self.rows, sorter=order)]
            repeats.append(self.inputs.target.evaluate(self.y, scores[places], weights))
        draws = np.mean(repeats, axis=0)
        if weighing(recipe.integrate, self.inputs.target.outcome.kind).startswith("loso"):
            draws = draws[:, :1] + _LOSO_SPREAD * (draws - draws[:, :1])
        return draws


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
