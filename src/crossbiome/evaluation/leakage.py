"""How much higher a score would read if preprocessing came before the split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import open_runner
from crossbiome.evaluation.tables import Schemes, metrics_table
from crossbiome.models.pipeline import Fitter, NothingSelected
from crossbiome.models.recipe import NONE, Choice, Recipe

_EARLY_STAGES = ("filter", "correct", "select", "normalise")
_KEYS = ["scheme", "pipeline", "train", "test"]


def leakage_table(
    inputs: Inputs,
    recipes: Sequence[Recipe],
    schemes: Schemes,
    metrics: pd.DataFrame,
    scheduler: str | None,
) -> pd.DataFrame:
    """The honest AUCs of ``metrics`` beside leaked ones, from the same splits."""
    leaked = []
    for recipe in recipes:
        choices = recipe.effective(inputs.units).choices
        early = [choice for choice in choices if choice.stage in _EARLY_STAGES]
        rest = replace(recipe, choices=(Choice("normalise", NONE), *choices[len(early) :]))
        whole = inputs.parts[recipe.level]
        try:
            _, whole = Fitter(whole, inputs.seed).fit(early)
        except NothingSelected:
            whole = whole.keep(np.arange(0))
        spoilt = replace(inputs, parts={recipe.level: whole})
        with open_runner(spoilt, scheduler) as runner:
            fits = runner.run([rest], [split for own in schemes.values() for split in own])
        leaked.append(metrics_table(spoilt, [rest], schemes, fits).assign(pipeline=str(recipe)))
    table = _auc(metrics, "honest_auc").merge(_auc(pd.concat(leaked), "leaked_auc"))
    return table.assign(inflation=table["leaked_auc"] - table["honest_auc"])


def _auc(metrics: pd.DataFrame, name: str) -> pd.DataFrame:
    return metrics.loc[metrics["metric"] == "auc", [*_KEYS, "value"]].rename(
        columns={"value": name}
    )
