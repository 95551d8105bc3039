"""An evaluation's tables and words, from its fits."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crossbiome.data.errors import InputError
from crossbiome.data.outcome import Outcome
from crossbiome.evaluation import tables, wording
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Runner
from crossbiome.evaluation.tables import Schemes
from crossbiome.models.recipe import Recipe


def assess(
    runner: Runner, outcome: Outcome, recipes: Sequence[Recipe], schemes: Schemes
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables, and the ``summary``, ``notes``, ``methods`` and ``primary_scheme``."""
    inputs: Inputs = runner.inputs
    splits = [split for own in schemes.values() for split in own]
    fits = runner.run(recipes, splits, importance=True)
    metrics = tables.metrics_table(inputs, recipes, schemes, fits)
    means = metrics[metrics["test"] == "mean"]
    if means["value"].isna().all():
        first = means.iloc[0]
        raise InputError(f"{first.pipeline} could not be scored: {first.status.rstrip('.')}.")
    primary = means.dropna(subset="value")["scheme"].iloc[0]
    return {
        "metrics": metrics,
        "predictions": tables.predictions_table(inputs, recipes, schemes, fits),
        "importance": tables.importance_table(inputs, recipes, schemes[primary], fits),
        "cohorts": tables.cohorts_table(inputs),
    }, {
        "summary": wording.verdict(metrics, outcome),
        "notes": wording.run_notes(metrics, recipes, schemes, fits),
        "methods": wording.methods(inputs, outcome, recipes, schemes),
        "primary_scheme": primary,
    }
