"""What a cut-off that was frozen in training achieves in the held-out samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.nesting import Inners
from crossbiome.evaluation.runner import Fits
from crossbiome.evaluation.scoring import pipeline_columns
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.models.saved.decision import choose_cutoff
from crossbiome.validation.intervals import Estimate, mean_estimate
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_SCORE

RATES = {"sensitivity": 1, "specificity": 0}
"""The class that each is the share of right calls in."""


class Calls(NamedTuple):
    """One entry for each time that a sample was tested with a cut-off."""

    rows: np.ndarray
    cutoff: np.ndarray
    called: np.ndarray


def frozen_calls(
    inputs: ModelInputs,
    recipe: Recipe,
    splits: Sequence[Split],
    fits: Fits,
    inners: Inners,
    specificity: float,
) -> Calls:
    pieces = [(np.empty(0, int), np.empty(0), np.empty(0, bool))]
    for split in splits:
        fit, inner, size = fits[recipe, split], inners[recipe, split], len(split.test)
        if not (fit.failure or inner.failure):
            cutoff = choose_cutoff(inner.scores, inputs.y[inner.rows], specificity)
            pieces.append((split.test, np.full(size, cutoff), fit.scores > cutoff))
    return Calls._make(map(np.concatenate, zip(*pieces, strict=True)))


def share_estimate(hits: np.ndarray, subject: np.ndarray) -> Estimate:
    """A proportion, whose interval is Wilson's at the number of subjects."""
    share, size = np.array([hits.mean()]), len(np.unique(subject))
    return Estimate(share, share * (1 - share) / size, np.inf, size)


def estimate_columns(estimate: Estimate | None, metric: str) -> dict[str, float]:
    """Of its first metric."""
    if estimate is None:
        return dict.fromkeys(("value", "ci_low", "ci_high"), np.nan)
    low, high = estimate.interval([metric] * len(estimate.value))
    return {"value": estimate.value[0], "ci_low": low[0], "ci_high": high[0]}


def decisions_table(
    inputs: ModelInputs, recipe: Recipe, scheme: str, calls: Calls, specificity: float
) -> pd.DataFrame:
    """Sensitivity and specificity in each cohort that has enough of the class, and their means."""
    cohort, y, subject = (facts[calls.rows] for facts in (inputs.cohort, inputs.y, inputs.subject))
    table: list[dict[str, Any]] = []
    for metric, label in RATES.items():
        cells = {name: (cohort == name) & (y == label) for name in sorted(set(cohort[y == label]))}
        cells = {
            k: members
            for k, members in cells.items()
            if len(set(subject[members])) >= FEWEST_TO_SCORE
        }
        estimates: dict[str, Estimate] = {
            name: share_estimate(calls.called[members] == label, subject[members])
            for name, members in cells.items()
        }
        if estimates:
            involved, cells["mean"] = [{name} for name in cells], np.any([*cells.values()], axis=0)
            estimates["mean"] = mean_estimate(
                [*estimates.values()], involved, train_each_other=False
            )
        table += [
            {"scheme": scheme, "test": name}
            | pipeline_columns(recipe)
            | {"target_specificity": specificity, "cutoff": np.median(calls.cutoff[members])}
            | {"metric": metric}
            | estimate_columns(estimates[name], metric)
            | {"n": len(np.unique(calls.rows[members]))}
            for name, members in cells.items()
        ]
    return pd.DataFrame(table)
