"""The volcano and UpSet plots."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from crossbiome.reporting.style import (
    CASE,
    CONTROL,
    FAINT,
    INK,
    MUTED,
    ROW,
    add_legend,
    canvas,
    label,
    panel,
    row_labels,
    text_width,
)

_NAMED = 10
_GREY = "#b4bcc5"
_PART_MARKERS = {"prevalence": "o", "abundance": "^"}


def volcano_plot(rows: pd.DataFrame, axis: str) -> Figure:
    """Effect against evidence. ``rows`` come in order of p, and the first markers are named."""
    rows = rows.assign(height=-np.log10(rows["p"].clip(lower=1e-300)))
    named = rows.head(_NAMED).query("significant")
    figure, axes = canvas(4.6, 3.6, right=text_width(named["name"]) + 0.45)
    kinds = np.select([~rows["significant"], rows["effect"] > 0], [0, 1], 2)
    colours = to_rgba_array([_GREY, CASE, CONTROL])[kinds]
    markers = rows.get("part", pd.Series("", rows.index)).map(_PART_MARKERS).fillna("o")
    for marker in markers.unique():
        chosen = np.flatnonzero(markers == marker)[::-1]
        axes.scatter(
            rows["effect"].iloc[chosen],
            rows["height"].iloc[chosen],
            c=colours[chosen],
            marker=marker,
            s=16,
            linewidths=0,
            rasterized=len(rows) > 1500,
            zorder=3,
        )
    reach, top = 1.08 * rows["effect"].abs().max() or 1, max(1.06 * rows["height"].max(), 2)
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.set(xlim=(-reach, reach), ylim=(0, top), xlabel=label(axis, 70), ylabel="−log₁₀ p")
    _name_points(axes, named, top)
    dot = {"linestyle": "none", "marker": "o"}
    legend = {"higher": dot | {"color": CASE}, "lower": dot | {"color": CONTROL}}
    legend["not significant"] = dot | {"color": _GREY}
    if "^" in markers.to_numpy():
        legend |= {part: dot | {"marker": m, "color": INK} for part, m in _PART_MARKERS.items()}
    add_legend(figure, legend)
    return figure


def _name_points(axes: Axes, named: pd.DataFrame, top: float) -> None:
    """Names stand in the margin, each as near to its point's height as the others allow."""
    gap = 0.055
    ladder = gap * np.arange(len(named))
    places = np.minimum.accumulate(named["height"].to_numpy() / top + ladder) - ladder
    places = np.maximum(places, ladder[::-1] + gap / 2)
    edge = axes.get_xlim()[1] * 1.08
    # Plain lines and texts draw several times faster than annotations.
    ends = [
        [(x, y), (edge, place * top)]
        for x, y, place in zip(named["effect"], named["height"], places, strict=True)
    ]
    axes.add_collection(LineCollection(ends, colors=FAINT, linewidths=0.7, clip_on=False))
    for place, name in zip(places, named["name"], strict=True):
        axes.text(1.045, place, name, transform=axes.transAxes, va="center")


def intersections(members: pd.DataFrame) -> pd.DataFrame:
    """Each combination of the true/false columns that occurs, with its ``features``, largest first.

    Columns are renamed ``in NAME``, so that no name can clash.
    """
    members = members[members.any(axis=1)].add_prefix("in ")
    table = members.value_counts(sort=False).rename("features").reset_index()
    shared_by = table[members.columns].sum(axis=1)
    return table.iloc[np.lexsort([-shared_by, -table["features"]])]


def upset_plot(table: pd.DataFrame, most: int) -> Figure:
    """A bar for each of the largest `intersections`, over dots that say which sets it joins."""
    sets = table.drop(columns="features")
    totals = table["features"] @ sets
    names = [f"{label(name.removeprefix('in '))} ({total:,})" for name, total in totals.items()]
    inside, sizes = sets.head(most).to_numpy(dtype=bool), table["features"].head(most)
    left, width, height = text_width(names) + 0.3, max(0.28 * len(sizes), 1.2), ROW * len(names)
    figure, dots = canvas(width, height, left=left, bottom=0.1, top=1.75)
    bars = panel(figure, left, height + 0.18, width, 1.45)
    columns, limits = np.arange(len(sizes)), (-0.6, width / 0.28 - 0.4)

    bars.bar_label(bars.bar(columns, sizes, width=0.65, color=INK), padding=2, size=8, color=MUTED)
    bars.set(xlim=limits, xticks=[], yticks=[], ylabel="Features")
    bars.spines["left"].set_visible(False)
    x, y = np.indices(inside.shape)
    dots.scatter(x.ravel(), y.ravel(), c=np.where(inside, INK, FAINT).ravel().tolist(), s=50)
    joined = np.ma.masked_array(y, ~inside)
    dots.vlines(columns, joined.min(axis=1), joined.max(axis=1), color=INK)
    row_labels(dots, names)
    dots.set_xlim(limits)
    dots.set_axis_off()
    return figure
