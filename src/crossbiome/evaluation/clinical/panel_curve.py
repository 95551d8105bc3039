"""Performance against the number of features, which each training part picks for itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.evaluation.fitting import Job, Task, fit_and_score
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fit, Fits
from crossbiome.evaluation.scoring import metrics_table
from crossbiome.execution.executor import Executor
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split

_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


def panel_curve(
    inputs: Inputs, executor: Executor, recipe: Recipe, splits: Sequence[Split], fits: Fits
) -> pd.DataFrame:
    """A panel is the features that a split's own model found most important.

    The last size is that model itself, with the mean number of features that it used.
    """
    effective = inputs.effective(recipe)
    steps = tuple(c for c in effective.choices if c.stage not in ("filter", "select"))
    refitted = replace(effective, choices=steps)
    whole = int(np.ceil(np.mean([fits[recipe, split].features for split in splits])))
    panels: dict[int, Fits] = {
        size: {(recipe, split): fits[recipe, split] for split in splits}
        for size in (*(size for size in _SIZES if size < whole), whole)
    }
    tasks = {}
    for split in splits:
        fit = fits[recipe, split]
        ranked = np.array(fit.used)[np.argsort(-np.array(fit.importance), kind="stable")]
        for size in panels:
            if size < min(len(ranked), whole):
                jobs = {"panel": Job(refitted, (split.test,))}
                tasks[Task(recipe.level, split.train, np.sort(ranked[:size]), jobs)] = size, split

    def finished(task: Task, answers: dict[str, Any]) -> None:
        (size, split), answer = tasks[task], answers["panel"]
        failed = Fit(np.empty(0), failure=answer.get("failure", "no feature was left"))
        scored = "scores" in answer
        panels[size][recipe, split] = Fit(np.array(answer["scores"][0])) if scored else failed

    executor.run(fit_and_score, list(tasks), finished, "Fitting panels")
    schemes = {splits[0].scheme: splits}
    table = pd.concat(
        metrics_table(inputs, [recipe], schemes, own).assign(features=size)
        for size, own in panels.items()
    )
    return table[table["metric"] == inputs.target.metrics[0]].reset_index(drop=True)
