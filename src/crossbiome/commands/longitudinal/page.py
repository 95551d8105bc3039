"""The page of ``longitudinal``."""

import numpy as np
import pandas as pd

from crossbiome.commands.longitudinal import plots
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Page, Plot, Section, Table
from crossbiome.reporting.style import taxon_label

_FEWEST_ROWS, _MOST_ROWS, _MOST_TRAJECTORIES = 20, 50, 11


def page(result: Result) -> Page:
    tested = result.selection.dropna(subset="frequency")
    sections = [
        Section("Selection", _selection(result, tested)),
        Section("Over time", _trajectories(result, bool(tested["selected"].any()))),
        Section("Quality of the knockoffs", _quality(result.knockoffs)),
    ]
    return Page("Drivers of a time series", sections)


def _selection(result: Result, tested: pd.DataFrame) -> list[Block]:
    chosen = tested[tested["selected"]]
    shown = tested.sort_values(["selected", "frequency"], ascending=False)
    shown = shown.head(np.clip(len(chosen) + 5, _FEWEST_ROWS, _MOST_ROWS))
    caption = (
        f"The share of {len(result.repeats):,} repeats that select each feature. Only the "
        "selected set, in orange, has a controlled false discovery rate; a high frequency has none."
    )
    frequencies = Plot("frequencies", plots.frequency_plot(shown), shown, caption)

    by_feature = result.statistics.groupby("feature")["statistic"]
    ranges = by_feature.quantile([0.1, 0.5, 0.9]).unstack().set_axis(plots.RANGE, axis=1)
    ranges = tested[["feature", "selected"]].join(ranges, on="feature")
    ranges = ranges.sort_values("median", ascending=False)
    threshold = np.sort(result.repeats["threshold"])[(len(result.repeats) - 1) // 2]
    line = (
        "The dashed lines are the median threshold and its mirror image."
        if np.isfinite(threshold)
        else "Most repeats find no threshold."
    )
    caption = (
        "Each feature's statistic: the median and middle 80% of the repeats. Above 0 the feature "
        f"beats its knockoff. {line}"
    )
    statistics = Plot("statistics", plots.statistic_plot(ranges, threshold), ranges, caption)
    if chosen.empty:
        return [frequencies, statistics]
    table = chosen[["feature", "frequency", "e_value", "correlation"]]
    caption = "The selected features, with their Spearman correlation with the response."
    table = table.assign(feature=[taxon_label(name, 80) for name in table["feature"]])
    return [frequencies, statistics, Table(table, caption)]


def _trajectories(result: Result, any_selected: bool) -> list[Block]:
    rows, record = result.trajectories, result.record
    rows = rows[rows["feature"].isin(rows["feature"].unique()[:_MOST_TRAJECTORIES])]
    figure = plots.trajectory_plot(
        rows, record["response"], record["settings"]["time"], record["classes"]
    )
    which = "selected features" if any_selected else "leading features, none of which is selected"
    lines = " Thin lines are subjects, thick ones means." if rows["subject"].nunique() > 1 else ""
    caption = f"The response and the {which}, on the scale that was modelled.{lines}"
    return [Plot("trajectories", figure, rows, caption)]


def _quality(quality: pd.DataFrame) -> list[Block]:
    text = (
        "The error rate rests on knockoffs that could pass for their features. Put in its "
        "feature's place, a knockoff changes the correlations with the other features by "
        f"{quality['mismatch'].mean():.3f} on average. Power rests on their being no copies: the "
        f"median correlation of feature and knockoff is "
        f"{quality['knockoff_correlation'].median():.2f}."
    )
    if quality["autocorrelation"].isna().all():
        return [text]
    caption = "Correlation from one visit to the next. Good knockoffs lie along the diagonal."
    return [text, Plot("knockoffs", plots.autocorrelation_plot(quality), quality, caption)]
