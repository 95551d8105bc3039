"""The metrics of an evaluation, and the paired differences between its pipelines."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crossbiome.evaluation.cells import Cell, cells_of
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.models.pipeline.integration import BY_RANK
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.intervals import Estimate, cohort_estimate, mean_estimate
from crossbiome.validation.splits import Split

Schemes: TypeAlias = Mapping[Any, Sequence[Split]]
"""The splits of each scheme, by its name."""
_Draws: TypeAlias = dict[Cell, np.ndarray | str]
"""For each cell, metrics x (1 + bootstrap draws), or the reason why there are none."""


def all_splits(schemes: Schemes) -> list[Split]:
    return [split for own in schemes.values() for split in own]


def pipeline_columns(recipe: Recipe) -> dict[str, str]:
    return {"pipeline": str(recipe), "sees": str(recipe.sees)}


def metrics_table(
    inputs: Inputs, recipes: Sequence[Recipe], schemes: Schemes, fits: Fits
) -> pd.DataFrame:
    metrics = inputs.target.metrics
    rows = [
        row
        for splits in schemes.values()
        for recipe in recipes
        for row in _rows(_draws(inputs, splits, recipe, fits), recipe, metrics, metrics)
    ]
    return pd.DataFrame(rows)


def differences_table(
    inputs: Inputs, pairs: Sequence[tuple[Recipe, Recipe]], schemes: Schemes, fits: Fits
) -> pd.DataFrame:
    """The first metric of each recipe less that of its ``baseline``, on the same resamples."""
    rows, metric = [], inputs.target.metrics[0]
    recipes = {recipe for pair in pairs for recipe in pair}
    for splits in schemes.values():
        draws = {recipe: _draws(inputs, splits, recipe, fits) for recipe in recipes}
        for recipe, baseline in pairs:
            ours, theirs = draws[recipe], draws[baseline]
            gaps: _Draws = {
                cell: a if isinstance(a, str) else b if isinstance(b, str) else a[:1] - b[:1]
                for (cell, a), b in zip(ours.items(), theirs.values(), strict=True)
            }
            found = _rows(gaps, recipe, [metric], [f"{metric} difference"])
            rows += [row | {"baseline": str(baseline)} for row in found]
    return pd.DataFrame(rows)


def _draws(inputs: Inputs, splits: Sequence[Split], recipe: Recipe, fits: Fits) -> _Draws:
    return {
        cell: cell.obstacle
        or cell.failure(recipe, fits)
        or cell.resampled(recipe, fits, cell.weights())
        for cell in cells_of(splits, inputs)
    }


def _rows(
    draws: _Draws, recipe: Recipe, metrics: Sequence[str], scales: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A row for each cell and metric, and then for their mean."""
    first = next(iter(draws))
    scheme = first.splits[0].scheme

    def rows(
        train: str, test: str, estimate: Estimate | str, tested: np.ndarray
    ) -> Iterator[dict[str, Any]]:
        names = {"scheme": scheme, "train": train, "test": test} | pipeline_columns(recipe)
        numbers, status = np.full((3, len(metrics)), np.nan), estimate
        if isinstance(estimate, Estimate):
            numbers, status = np.array([estimate.value, *estimate.interval(scales)]), "ok"
        for metric, (value, low, high) in zip(metrics, numbers.T, strict=True):
            values = {"metric": metric, "value": value, "ci_low": low, "ci_high": high}
            if metric == "brier" and recipe.integrate in BY_RANK:
                values |= dict.fromkeys(("value", "ci_low", "ci_high"), np.nan)  # of no probability
            yield names | values | {"n": len(tested), "status": status}

    averaged: dict[Cell, Estimate] = {}
    for cell, own in draws.items():
        if isinstance(own, str):
            yield from rows(cell.source, cell.cohort, own, cell.rows)
            continue
        estimate = cohort_estimate(own, cell.support, cell.training_share)
        yield from rows(cell.source, cell.cohort, estimate, cell.rows)
        if not cell.is_diagonal:
            averaged[cell] = estimate

    source = {"cross": "each", "within": "own"}.get(scheme, first.source)
    if not averaged:
        reasons = dict.fromkeys(own for own in draws.values() if isinstance(own, str))
        yield from rows(source, "mean", "; ".join(reasons), np.empty(0))
        return
    involved = [{c.cohort, c.source} if scheme == "cross" else {c.cohort} for c in averaged]
    linked = scheme not in ("within", "external")
    mean = mean_estimate(list(averaged.values()), involved, train_each_other=linked)
    yield from rows(source, "mean", mean, np.unique(np.concatenate([c.rows for c in averaged])))
