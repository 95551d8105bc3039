"""Running a grid of recipes under one scheme, in full or as a race."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from crossbiome.errors import InputError
from crossbiome.evaluation.cells import Cell, cells_of
from crossbiome.evaluation.runner import Fits, Runner
from crossbiome.execution.threads import thread_map
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.selection import hopeless
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_TRAIN


@dataclass(frozen=True, eq=False)
class Search:
    """``finished`` recipes have a row in ``draws``; all others have a reason in ``stopped``.

    ``draws`` is finished recipes x cells x (1 + bootstrap draws) of the first metric, signed so
    that higher is better.
    """

    finished: list[Recipe]
    cells: list[Cell]
    draws: np.ndarray
    fits: Fits
    stopped: dict[Recipe, str] = field(default_factory=dict)

    @property
    def winner(self) -> Recipe:
        return self.finished[self.draws[:, :, 0].mean(axis=1).argmax()]


def run_search(
    runner: Runner,
    recipes: Sequence[Recipe],
    splits: Sequence[Split],
    *,
    race: bool,
    protected: Sequence[Recipe] = (),
    importance: bool = False,
) -> Search:
    """A race runs split by split, the largest test first; it never drops ``protected`` recipes."""
    inputs = runner.inputs
    cells = [cell for cell in cells_of(splits, inputs) if not (cell.obstacle or cell.is_diagonal)]
    cells = [
        cell
        for cell in cells
        if not any(inputs.lacks(split.train, FEWEST_TO_TRAIN) for split in cell.splits)
    ]
    if not cells:
        raise InputError(
            "No pipeline can be scored: wherever a cohort can be tested, the training samples have "
            "one class or are too few. Use --scheme cv, or add a cohort."
        )
    needed = list(dict.fromkeys(split for cell in cells for split in cell.splits))
    needed.sort(key=lambda split: (split.repeat, -len(split.test)))
    alive = list(recipes)
    stopped: dict[Recipe, str] = {}
    fits: Fits = {}
    evidence: dict[Recipe, list[np.ndarray]] = {recipe: [] for recipe in alive}
    rounds = [[split] for split in needed] if race else [needed]
    for number, own in enumerate(rounds, 1):
        fits |= runner.run(alive, own, importance=importance)
        unit = Cell(own[0].source, f"round {number}", own[0].test, own, inputs)
        stopped |= {r: f"failed: {why}" for r in alive if (why := unit.failure(r, fits))}
        alive = [recipe for recipe in alive if recipe not in stopped]
        if number == len(rounds) or not alive or unit.obstacle or own[0].repeat > 1:
            continue
        for recipe, latest in zip(alive, _draws(alive, [unit], fits)[:, 0], strict=True):
            evidence[recipe].append(latest)
        trailing = hopeless(np.array([evidence[recipe] for recipe in alive]), inputs.seed)
        for recipe in compress(alive, trailing):
            if recipe not in protected:
                stopped[recipe] = f"dropped after {number} of {len(rounds)} splits"
        alive = [recipe for recipe in alive if recipe not in stopped]
    return Search(alive, cells, _draws(alive, cells, fits), fits, stopped)


def _draws(recipes: Sequence[Recipe], cells: Sequence[Cell], fits: Fits) -> np.ndarray:
    def of_cell(cell: Cell) -> np.ndarray:
        weights, sign = cell.weights(), cell.inputs.target.sign
        rows = [sign * cell.resampled(recipe, fits, weights)[0] for recipe in recipes]
        return np.array(rows).reshape(len(recipes), weights.shape[1])

    return np.stack(thread_map(of_cell, cells), axis=1)
