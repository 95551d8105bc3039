"""An evaluation's tables and words, from its fits."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crossbiome.errors import InputError
from crossbiome.evaluation import scoring, tables
from crossbiome.evaluation import words as wording
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.evaluation.scoring import Schemes
from crossbiome.models.pipeline.recipe import Recipe


def assess(
    inputs: Inputs,
    recipes: Sequence[Recipe],
    schemes: Schemes,
    fits: Fits,
    against: Recipe | None = None,
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables, and what the record of the result says about them.

    Paired differences are ``against`` one of the recipes, by default the first.
    """
    metrics = scoring.metrics_table(inputs, recipes, schemes, fits)
    means = metrics[metrics["test"] == "mean"]
    if means["value"].isna().all():
        first = means.iloc[0]
        raise InputError(f"{first.pipeline} could not be scored: {first.status.rstrip('.')}.")
    primary = means.dropna(subset="value")["scheme"].iloc[0]
    found = {
        "metrics": metrics,
        "predictions": tables.predictions_table(inputs, recipes, schemes, fits),
        "importance": tables.importance_table(inputs, recipes, schemes[primary], fits),
        "cohorts": tables.cohorts_table(inputs),
    }
    baseline = against or recipes[0]
    if pairs := [(recipe, baseline) for recipe in recipes if recipe != baseline]:
        found["differences"] = scoring.differences_table(inputs, pairs, schemes, fits)
    return found, {
        "summary": wording.verdict(metrics, inputs.target),
        "notes": wording.run_notes(inputs, metrics, recipes, schemes, fits),
        "methods": wording.methods(inputs, recipes, schemes),
        "primary_scheme": primary,
        "metric": inputs.target.metrics[0],
    }
