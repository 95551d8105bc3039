"""Performance against the number of features, and against the number of training cohorts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.runner import FitJob, Fits, FitTask, Runner, SplitFit, fit_and_score
from crossbiome.evaluation.scoring import metrics_table
from crossbiome.execution.executor import Executor
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_TRAIN

_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64)
_REPEATS = 2
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


def cohort_curve(runner: Runner, recipe: Recipe, among: np.ndarray) -> pd.DataFrame:
    """The cohorts stand in a random circle, and each is predicted from the next k.

    So at every k, each cohort trains equally often.
    """
    inputs = runner.inputs
    names, splitter = sorted(set(inputs.cohort[among])), inputs.splitter
    random = np.random.default_rng(derive_seed(inputs.seed, "cohort curve"))
    circles = [random.permutation(np.array(names, object)) for _ in range(_REPEATS)]
    most = len(names) - 1
    plans: dict[int, list[Split]] = {count: [] for count in (*_COUNTS, most) if count <= most}
    for count, splits in plans.items():
        for repeat, circle in enumerate(circles, 1):
            for place, name in enumerate(circle):
                train = among & np.isin(inputs.cohort, np.roll(circle, -place - 1)[:count])
                split = splitter.holding_out(
                    "lodo", "others", train, among & (inputs.cohort == name)
                )
                if not inputs.lacks(split.train, FEWEST_TO_TRAIN):
                    splits.append(replace(split, repeat=repeat))
    fits = runner.run([recipe], [split for splits in plans.values() for split in splits])
    table = pd.concat(
        metrics_table(inputs, [recipe], {"lodo": splits}, fits).assign(
            cohorts=count, training_samples=np.mean([len(split.train) for split in splits])
        )
        for count, splits in plans.items()
        if splits
    )
    return table[table["metric"] == inputs.target.metrics[0]].reset_index(drop=True)


def panel_curve(
    inputs: ModelInputs, executor: Executor, recipe: Recipe, splits: Sequence[Split], fits: Fits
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
                jobs = {"panel": FitJob(refitted, (split.test,))}
                tasks[FitTask(recipe.level, split.train, np.sort(ranked[:size]), jobs)] = (
                    size,
                    split,
                )

    def finished(task: FitTask, answers: dict[str, Any]) -> None:
        (size, split), answer = tasks[task], answers["panel"]
        failed = SplitFit(np.empty(0), failure=answer.get("failure", "no feature was left"))
        scored = "scores" in answer
        panels[size][recipe, split] = SplitFit(np.array(answer["scores"][0])) if scored else failed

    executor.run(fit_and_score, list(tasks), finished, "Fitting panels")
    schemes = {splits[0].scheme: splits}
    table = pd.concat(
        metrics_table(inputs, [recipe], schemes, panel_fits).assign(features=size)
        for size, panel_fits in panels.items()
    )
    return table[table["metric"] == inputs.target.metrics[0]].reset_index(drop=True)
