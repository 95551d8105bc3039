"""A p-value for an evaluation, from running it again on shuffled labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.runner import Fits, open_runner
from crossbiome.evaluation.scoring import cells_of
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split


def permutation_table(
    inputs: ModelInputs,
    recipe: Recipe,
    plan: Callable[[ModelInputs], Sequence[Split]],
    count: int,
    scheduler: str | None,
) -> pd.DataFrame:
    """The mean first metric under the true labels (permutation 0), and under each shuffle.

    ``plan`` makes the splits, because folds are stratified by the labels.
    """
    random = np.random.default_rng(derive_seed(inputs.seed, "permutations"))
    values = []
    for number in range(count + 1):
        y = inputs.y[shuffled_rows(inputs, random)] if number else inputs.y
        part = replace(inputs.parts[recipe.level], y=y)
        shuffled = replace(inputs, y=y, parts={recipe.level: part})
        splits = plan(shuffled)
        with open_runner(shuffled, scheduler) as runner:
            values.append(_mean_metric(shuffled, recipe, splits, runner.run([recipe], splits)))
    metric = inputs.target.metrics[0]
    return pd.DataFrame({"permutation": range(count + 1), "metric": metric, "value": values})


def permutation_p(table: pd.DataFrame, sign: int) -> float:
    """The true labels count as one of the shuffles. One that gave no score counts as better."""
    merits = sign * table["value"].to_numpy()
    return float(np.mean(~(merits < merits[0] - 1e-12)))


def shuffled_rows(inputs: ModelInputs, random: np.random.Generator) -> np.ndarray:
    """For each sample, the one whose label it takes.

    A subject swaps with another that has as many samples in the same cohorts. Where a subject's
    label changes, its samples in one cohort are shuffled too.
    """
    keys = inputs.cohort.astype(str), inputs.subject
    takers, givers = np.lexsort(keys), np.lexsort((random.random(len(inputs.y)), *keys))
    starts = np.flatnonzero(np.diff(inputs.subject[takers])) + 1
    alike: dict[tuple[str, ...], list[np.ndarray]] = {}
    for places in np.split(np.arange(len(takers)), starts):
        alike.setdefault(tuple(inputs.cohort[takers[places]]), []).append(places)
    donors = np.empty(len(takers), int)
    for subjects in map(np.array, alike.values()):
        donors[takers[subjects]] = givers[random.permutation(subjects)]
    return donors


def _mean_metric(inputs: ModelInputs, recipe: Recipe, splits: Sequence[Split], fits: Fits) -> float:
    values = [
        cell.resampled(recipe, fits, np.ones((len(cell.rows), 1)))[0, 0]
        for cell in cells_of(splits, inputs)
        if not (cell.obstacle or cell.is_diagonal or cell.failure(recipe, fits))
    ]
    return float(np.mean(values)) if values else np.nan
