"""Covariates alone, the microbiome alone, and both, on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossbiome.evaluation.cells import cells_of
from crossbiome.evaluation.clinical.nesting import Inners, with_predictors
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fit, Fits
from crossbiome.evaluation.scoring import differences_table, metrics_table
from crossbiome.models.pipeline.predictors import Predictors
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split


@dataclass(frozen=True)
class _Named(Recipe):
    name: str = ""

    def __str__(self) -> str:
        return self.name


def added_value_tables(
    inputs: Inputs,
    recipe: Recipe,
    splits: Sequence[Split],
    fits: Fits,
    inners: Inners,
    values: np.ndarray,
) -> dict[str, pd.DataFrame]:
    """``fits`` and ``inners`` are those of the microbiome alone."""
    alone = _Named((), name="covariates")
    microbiome, both = (_Named(**vars(recipe), name=name) for name in ("microbiome", "both"))
    own = {(recipe, split): inners[recipe, split] for split in splits}
    joined, _ = with_predictors(inputs, values, fits, own)
    scored = _recorded(inputs, splits, values)
    three: Fits = {}
    for split, kept in scored.items():
        failed = joined[recipe, split].failure
        found = {microbiome: fits[recipe, split], both: joined[recipe, split]}
        found[alone] = found[both] if failed else _without_microbiome(inputs, values, split)
        for name, fit in found.items():
            three[name, kept] = replace(fit, scores=fit.scores[np.isin(split.test, kept.test)])
    schemes = {splits[0].scheme: list(scored.values())}
    pairs = [(both, alone), (microbiome, alone), (both, microbiome)]
    metrics = metrics_table(inputs, [alone, microbiome, both], schemes, three)
    first = metrics[metrics["metric"] == inputs.target.metrics[0]].reset_index(drop=True)
    return {
        "confounder_models": first,
        "confounder_differences": differences_table(inputs, pairs, schemes, three),
    }


def _recorded(inputs: Inputs, splits: Sequence[Split], values: np.ndarray) -> dict[Split, Split]:
    """Each split with only those test samples that have every covariate, unless too few do.

    Where a confounder is missing the microbiome stands in for it, and would seem to add to it.
    """
    complete = ~np.isnan(values).any(axis=1)
    cut = {split: replace(split, test=split.test[complete[split.test]]) for split in splits}
    if all(cell.obstacle for cell in cells_of(list(cut.values()), inputs)):
        return {split: split for split in splits}
    return cut


def _without_microbiome(inputs: Inputs, values: np.ndarray, split: Split) -> Fit:
    rows, target = split.train, inputs.target
    model = Predictors.of(values[rows], None, inputs.y[rows], inputs.cohort[rows], target)
    unused = np.zeros((len(split.test), 1))
    return Fit(model.score(values[split.test], unused, target))
