"""The figures of ``longitudinal``."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossbiome.reporting.style import (
    CASE,
    CONTROL,
    INK,
    MUTED,
    ROW,
    add_legend,
    canvas,
    label,
    panel,
    row_labels,
    taxon_label,
    text_width,
)

RANGE = ["low", "median", "high"]
_COLUMNS, _WIDTH, _HEIGHT = 3, 3.1, 1.75
_TIME_BINS = 25


def _colours(selected: pd.Series) -> list[str]:
    return [CASE if chosen else MUTED for chosen in selected]


def frequency_plot(rows: pd.DataFrame) -> Figure:
    names = [taxon_label(name, 34) for name in rows["feature"]]
    figure, axes = canvas(2.2, ROW * len(rows), left=text_width(names) + 0.2)
    axes.barh(range(len(rows)), rows["frequency"], color=_colours(rows["selected"]), height=0.7)
    axes.set(xlim=(0, 1), xlabel="Selection frequency")
    row_labels(axes, names)
    return figure


def statistic_plot(ranges: pd.DataFrame, threshold: float) -> Figure:
    """On a signed square-root scale, which is that of the networks' weights."""
    figure, axes = canvas(3.6, 3.2, left=0.75)
    low, median, high = (np.sign(ranges[end]) * np.sqrt(ranges[end].abs()) for end in RANGE)
    rank, colours = np.arange(1, len(ranges) + 1), _colours(ranges["selected"])
    many = len(ranges) > 500
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.vlines(rank, low, high, colors=colours, linewidth=0.8, alpha=0.6, rasterized=many)
    axes.scatter(rank, median, c=colours, s=10, linewidths=0, zorder=3, rasterized=many)
    for sign in (1, -1) if np.isfinite(threshold) else ():
        axes.axhline(sign * np.sqrt(threshold), color=INK, linewidth=0.8, linestyle="dashed")
    axes.set(xlabel="Features in order", ylabel="Knockoff statistic (signed square root)")
    return figure


def autocorrelation_plot(quality: pd.DataFrame) -> Figure:
    figure, axes = canvas(2.8, 2.8, left=0.75)
    real, fake = quality["autocorrelation"], quality["knockoff_autocorrelation"]
    axes.axline((real.mean(), real.mean()), slope=1, color=MUTED, linewidth=0.8)
    axes.scatter(real, fake, color=CONTROL, s=10, linewidths=0, rasterized=len(real) > 500)
    axes.set(xlabel="Autocorrelation of the feature", ylabel="Of its knockoff")
    return figure


def trajectory_plot(rows: pd.DataFrame, response: str, time: str, classes: list[str]) -> Figure:
    """A panel for the response, then one a feature. A class that subjects keep colours them."""
    dated = not pd.api.types.is_numeric_dtype(rows["time"])
    if dated:
        rows = rows.assign(time=dates.date2num(pd.to_datetime(rows["time"], format="ISO8601")))
    features = list(rows.groupby("feature", sort=False))
    by_class = bool(classes) and rows.groupby("subject")["response"].nunique().max() == 1
    panels = [(taxon_label(name, 38), part, "value") for name, part in features]
    if not by_class:
        panels.insert(0, (label(f"Response: {response}", 38), features[0][1], "response"))
    down = -(-len(panels) // _COLUMNS)
    figure = Figure(figsize=(_COLUMNS * _WIDTH, down * _HEIGHT + 0.25))
    for place, (title, part, column) in enumerate(panels):
        row, across = divmod(place, _COLUMNS)
        corner = across * _WIDTH + 0.55, (down - 1 - row) * _HEIGHT + 0.55
        axes = panel(figure, *corner, _WIDTH - 0.7, _HEIGHT - 0.6)
        if by_class:
            for code, colour in enumerate((CONTROL, CASE)):
                _draw_series(axes, part[part["response"] == code], column, colour)
        else:
            _draw_series(axes, part, column, INK if column == "response" else CONTROL)
        axes.set(title=title, xlabel=label(time) if place + _COLUMNS >= len(panels) else "")
        axes.yaxis.set_major_locator(MaxNLocator(3))
        locator = dates.AutoDateLocator(minticks=2, maxticks=6) if dated else MaxNLocator(4)
        axes.xaxis.set_major_locator(locator)
        if dated:
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    if by_class:
        add_legend(figure, {classes[0]: {"color": CONTROL}, classes[1]: {"color": CASE}})
    return figure


def _draw_series(axes: Axes, rows: pd.DataFrame, column: str, colour: str) -> None:
    points = rows[["time", column]]
    lines = np.split(points.to_numpy(), np.flatnonzero(np.diff(rows["subject"].factorize()[0])) + 1)
    if len(lines) == 1:
        axes.plot(*lines[0].T, color=colour, linewidth=0.8)
        return
    thin = LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.2, rasterized=True)
    axes.add_collection(thin)
    bins = np.ceil(rows["time"].rank(pct=True) * _TIME_BINS)
    axes.plot(*points.groupby(bins).mean().to_numpy().T, color=colour, linewidth=1.8)
