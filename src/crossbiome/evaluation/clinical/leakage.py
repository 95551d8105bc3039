"""How much higher a score would read if preprocessing came before the split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.runner import open_runner
from crossbiome.evaluation.scoring import Schemes, all_splits, metrics_table
from crossbiome.models.pipeline.fitted import Fitter, NothingSelected
from crossbiome.models.pipeline.recipe import NONE, Choice, Recipe

_EARLY_STAGES = ("filter", "transform", "correct", "select", "normalise")
_KEYS = ["scheme", "pipeline", "train", "test"]


def leakage_table(
    inputs: ModelInputs,
    recipes: Sequence[Recipe],
    schemes: Schemes,
    metrics: pd.DataFrame,
    scheduler: str | None,
) -> pd.DataFrame:
    """The honest scores of ``metrics`` beside leaked ones, from the same splits."""
    leaked = []
    for recipe in recipes:
        choices = inputs.effective(recipe).choices
        early = [choice for choice in choices if choice.stage in _EARLY_STAGES]
        rest = replace(recipe, choices=(Choice("normalise", NONE), *choices[len(early) :]))
        whole = inputs.parts[recipe.level]
        try:
            _, whole = Fitter(
                whole, inputs.seed, reference=whole.held_out(np.arange(len(inputs.y)))
            ).fit(early)
        except NothingSelected:
            whole = whole.keep(np.arange(0))
        spoilt = replace(inputs, parts={recipe.level: whole}, shaped={})
        with open_runner(spoilt, scheduler) as runner:
            fits = runner.run([rest], all_splits(schemes))
        leaked.append(metrics_table(spoilt, [rest], schemes, fits).assign(pipeline=str(recipe)))
    metric = inputs.target.metrics[0]
    honest, spoilt_name = f"honest_{metric}", f"leaked_{metric}"
    table = _values(metrics, metric, honest).merge(_values(pd.concat(leaked), metric, spoilt_name))
    return table.assign(inflation=inputs.target.sign * (table[spoilt_name] - table[honest]))


def _values(metrics: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    return metrics.loc[metrics["metric"] == metric, [*_KEYS, "value"]].rename(
        columns={"value": name}
    )
