"""Performance in a new cohort against the number of cohorts that a model was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.evaluation.runner import Runner
from crossbiome.evaluation.scoring import metrics_table
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_TRAIN

_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64)
_REPEATS = 2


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
