"""Covariates alone, the microbiome alone, and both, on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.evaluation.clinical.nesting import Inners, with_predictors
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fit, Fits
from crossbiome.evaluation.scoring import differences_table, metrics_table
from crossbiome.models.predictors import Predictors
from crossbiome.models.recipe import Recipe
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
    three: Fits = {}
    for split in splits:
        three[microbiome, split] = fits[recipe, split]
        three[alone, split] = three[both, split] = joined[recipe, split]
        if not joined[recipe, split].failure:
            three[alone, split] = _without_microbiome(inputs, values, split)
    schemes = {splits[0].scheme: splits}
    pairs = [(both, alone), (microbiome, alone), (both, microbiome)]
    metrics = metrics_table(inputs, [alone, microbiome, both], schemes, three)
    first = metrics[metrics["metric"] == inputs.target.metrics[0]].reset_index(drop=True)
    return {
        "confounder_models": first,
        "confounder_differences": differences_table(inputs, pairs, schemes, three),
    }


def _without_microbiome(inputs: Inputs, values: np.ndarray, split: Split) -> Fit:
    rows, target = split.train, inputs.target
    model = Predictors.of(values[rows], None, inputs.y[rows], inputs.cohort[rows], target)
    unused = np.zeros((len(split.test), 1))
    return Fit(model.score(values[split.test], unused, target))
