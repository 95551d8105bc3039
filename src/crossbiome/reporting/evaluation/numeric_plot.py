"""Predicted against observed values of a numeric outcome."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from crossbiome.reporting.blocks import Plot
from crossbiome.reporting.cells import cell
from crossbiome.reporting.evaluation.panels import (
    REPEATS,
    diagonal,
    largest_cohorts,
    small_multiples,
)


def observed_plot(
    name: str,
    predictions: pd.DataFrame,
    styles: Mapping[str, dict[str, Any]],
    metrics: pd.DataFrame,
    column: str,
) -> Plot:
    """A panel for each cohort. ``metrics`` has the rows of those with one estimate to quote."""
    cohorts, note = largest_cohorts(predictions)
    drawn = predictions.loc[
        predictions["test"].isin(cohorts), ["test", "sample_id", "label", "score"]
    ]
    values = drawn[["label", "score"]].to_numpy()
    reported = metrics.dropna(subset="value").set_index(["test", "metric"])["value"].to_dict()
    figure, areas = small_multiples(cohorts, f"Observed {column}", f"Predicted {column}")
    for cohort, axes in zip(cohorts, areas, strict=True):
        own = drawn[drawn["test"] == cohort]
        axes.plot(
            own["label"], own["score"], "o", color=styles[cohort]["color"], markersize=3.5,
            markeredgewidth=0, alpha=0.5, rasterized=len(drawn) > 2000,
        )  # fmt: skip
        diagonal(axes, values.min(), values.max())
        if (cohort, "r2") in reported:
            text = f"RMSE {cell(reported[cohort, 'rmse'])}\nR² {reported[cohort, 'r2']:.2f}"
            axes.text(0.04, 0.97, text, transform=axes.transAxes, va="top")
    caption = (
        "Held-out samples; a perfect model follows the diagonal. A flat cloud means that the model "
        "predicts much the same for everyone, and a shifted one that it misses the cohort's level."
    )
    if drawn["sample_id"].duplicated().any():
        caption += REPEATS
    table = drawn.rename(columns={"test": "cohort", "label": "observed", "score": "predicted"})
    return Plot(name, figure, table, caption + note)
