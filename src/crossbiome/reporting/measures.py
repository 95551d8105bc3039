"""How each metric is named, explained and drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from crossbiome.reporting.forest_plot import forest_plot


class Measure(NamedTuple):
    title: str
    meaning: str = ""
    chance: float | None = None
    """What guessing gives, for a main metric that runs from 0 to 1."""
    better: str = "higher"


MEASURES = {
    "auc": Measure("AUC", "AUC is the area under the ROC curve: 0.5 is guessing, 1 perfect.", 0.5),
    "auprc": Measure(
        "AUPRC",
        "AUPRC is the area under the precision-recall curve; guessing gives the share of cases.",
    ),
    "sensitivity_at_90_specificity": Measure("Sensitivity at 90% specificity"),
    "brier": Measure("Brier score", "A lower Brier score is better.", better="lower"),
    "balanced_accuracy": Measure(
        "Balanced accuracy",
        "The AUC (each class against the rest) and the balanced accuracy are means over the "
        "classes that a cohort has.",
    ),
    "rmse": Measure(
        "RMSE",
        "RMSE is the root mean squared error, in the outcome's units: lower is better.",
        better="lower",
    ),
    "mae": Measure("MAE", "MAE is the mean absolute error.", better="lower"),
    "r2": Measure("R²", "R² is below 0 where the cohort's own mean beats the model."),
    "pearson_r": Measure("Pearson's r"),
    "c_index": Measure(
        "C-index",
        "The C-index is the share of pairs whose earlier event had the higher predicted risk: "
        "0.5 is guessing, 1 perfect.",
        0.5,
    ),
}


def metric_forest(
    names: Sequence[str], rows: pd.DataFrame, measure: Measure, width: float = 4.8, **options: Any
) -> Figure:
    """A `forest_plot` of ``value``, ``ci_low`` and ``ci_high``, on the metric's own scale."""
    limits = None
    if measure.chance is not None:
        limits = (min(measure.chance - 0.01, rows[["value", "ci_low"]].min(axis=None)) - 0.02, 1.01)
    axis = measure.title + (" (lower is better)" if measure.better == "lower" else "")
    figure = forest_plot(
        names,
        rows["value"],
        rows["ci_low"],
        rows["ci_high"],
        axis=axis,
        reference=measure.chance,
        limits=limits,
        width=width,
        **options,
    )
    if limits:
        figure.axes[0].xaxis.set_major_locator(MultipleLocator(0.1))
    return figure
