"""Schemes and pipelines side by side: their means, and their paired differences."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Plot, Table
from crossbiome.reporting.cells import interval
from crossbiome.reporting.evaluation.performance import SCHEMES, mean_rows, metrics_side_by_side
from crossbiome.reporting.evaluation.pipeline_rows import (
    add_sees_legend,
    pipeline_names,
    row_options,
)
from crossbiome.reporting.forest_plot import forest_plot
from crossbiome.reporting.measures import MEASURES, metric_forest


def comparison_blocks(result: Result) -> list[Block]:
    means, measure = mean_rows(result), MEASURES[result.record["metric"]]
    if len(means) < 2:
        return []
    means = means.sort_values(
        "scheme", key=lambda names: names.map(list(SCHEMES).index), kind="stable"
    )
    caption = f"Mean {measure.title} over cohorts, with its 95% interval."
    if means["scheme"].isin(["cv", "within"]).any():
        caption += " Cross-validation trains on the cohorts that it tests, unlike real use."
    if means["pipeline"].nunique() == 1:
        names = [SCHEMES[scheme][0] for scheme in means["scheme"]]
    else:
        names, note = pipeline_names(means)
        caption += " The best of several models is flattered by being picked; search corrects that."
        caption += note
        if means["scheme"].nunique() > 1:
            names = [f"{a}: {b}" for a, b in zip(means["scheme"], names, strict=True)]
    figure = metric_forest(names, means, measure, **row_options(names, means))
    add_sees_legend(figure, means)
    keys = {"pipeline": "Model", "train": "Trained on", "test": "Tested on"}
    tables = [
        Details(
            f"All metrics: {SCHEMES[scheme][0].lower()} ({scheme})",
            [SCHEMES[scheme][1], Table(metrics_side_by_side(rows, keys), "From metrics.tsv.", 300)],
        )
        for scheme, rows in result.metrics.groupby("scheme", sort=False)
    ]
    return [Plot("comparison", figure, means, caption), *tables]


def difference_blocks(result: Result) -> list[Block]:
    """Each pipeline less its baseline, under the scheme of the verdict."""
    if "differences" not in result.tables:
        return []
    means = result.differences[result.differences["test"] == "mean"]
    blocks: list[Block] = []
    primary = means[means["scheme"] == result.record["primary_scheme"]]
    for baseline, rows in primary.groupby("baseline", sort=False):
        if rows["value"].isna().all():
            blocks.append(f"No pipeline could be compared with {baseline}: see the warnings above.")
        else:
            blocks.append(_differences_plot(result, str(baseline), rows))
    table = pd.DataFrame(
        {
            "Scheme": row.scheme,
            "Model": row.pipeline,
            "Saw held out": row.sees,
            "Baseline": row.baseline,
            "Difference": interval(row.value, row.ci_low, row.ci_high),
        }
        for row in means.itertuples()
    )
    caption = "From differences.tsv, which also has each cohort."
    return [*blocks, Details("All differences", [Table(table, caption)])]


def _differences_plot(result: Result, baseline: str, rows: pd.DataFrame) -> Plot:
    measure = MEASURES[result.record["metric"]]
    rows = rows.sort_values("value", ascending=measure.better == "lower", kind="stable")
    own = mean_rows(result).loc[lambda means: means["pipeline"] == baseline].head(1)
    names, note = pipeline_names(pd.concat([rows, own]))
    names = names[: len(rows)]
    figure = difference_forest(names, rows, **row_options(names, rows))
    add_sees_legend(figure, rows)
    caption = (
        f"Each pipeline less the baseline, {baseline}, on the same samples and resamples; best "
        f"first. The 95% intervals are not adjusted for the number of comparisons.{note}"
    )
    if (sees := own["sees"].iloc[0]) != "nothing":
        caption += f" The baseline saw held-out {sees}."
    if (rows["sees"] != "nothing").any():
        caption += " A marked pipeline needs those data from a new cohort before it can predict."
    return Plot("differences", figure, rows, caption)


def difference_forest(names: list[str], rows: pd.DataFrame, **options: Any) -> Figure:
    """A `forest_plot` of rows of the table ``differences``."""
    measure = MEASURES[rows["metric"].iloc[0]]
    axis = f"Difference in {measure.title} ({measure.better} is better)"
    return forest_plot(
        names, rows["value"], rows["ci_low"], rows["ci_high"], axis=axis,
        decimals=None if measure.chance is None else 3, **options,
    )  # fmt: skip
