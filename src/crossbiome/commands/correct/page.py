"""The page of ``correct``."""

import pandas as pd

from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Page, Plot, Section, Table
from crossbiome.reporting.ordination_plots import Styles, class_styles, ordination_plot
from crossbiome.reporting.style import cohort_styles
from crossbiome.stats.ecology.distances import DISTANCES


def page(result: Result) -> Page:
    points, variance = result.ordination, result.variance
    order = "; the outcome's is what it adds to the cohort's" if len(variance) > 1 else ""
    overview: list[Block] = [
        f"Scale of the corrected table: {result.record['scale']}.",
        Table(variance, f"Shares of variance (PERMANOVA's R²){order}."),
        "A low share means that the cohorts' averages agree, not that a model could no longer "
        "tell the cohorts apart.",
    ]
    sections = [Section("Variance explained", overview)]
    views = {"cohort": cohort_styles(sorted(set(points["cohort"])))}
    if "outcome" in points:
        views["outcome"] = class_styles(result.record["classes"])
    for (column, styles), (_, term) in zip(views.items(), variance.iterrows(), strict=False):
        plots: list[Block] = [
            _ordination(result, stage, column, styles, term) for stage in ("before", "after")
        ]
        sections.append(Section(f"By {term['term']}", plots))
    return Page("Batch correction", sections)


def _ordination(result: Result, stage: str, column: str, styles: Styles, term: pd.Series) -> Plot:
    points = result.ordination.dropna(subset=column)
    points = points[(points["stage"] == stage) & (points[column] != "")]
    axes = result.axes[result.axes["stage"] == stage]
    names = [f"{row.axis} ({row.explained:.1%})" for row in axes.itertuples()]
    title = f"{stage.capitalize()} correction (R² {term[f'r2_{stage}']:.1%})"
    figure = ordination_plot(points[axes["axis"]], points[column], styles, names=names, title=title)
    caption = (
        f"Principal coordinates ({DISTANCES[term['distance']]}) of {len(points):,} samples {stage} "
        f"correction, coloured by {term['term']}."
    )
    return Plot(f"pcoa-{column}-{stage}", figure, points, caption)
