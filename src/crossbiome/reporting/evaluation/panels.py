"""What the figures of held-out predictions share: a grid of panels, one a cohort or class."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossbiome.reporting.style import MUTED, label, panel

REPEATS = " A sample that several models scored counts once for each."
_MOST_COHORTS, _ACROSS = 16, 4
_LEFT, _BOTTOM, _GAP, _HEAD = 0.9, 0.55, 0.25, 0.35


def small_multiples(titles: Sequence[str], across: str, up: str) -> tuple[Figure, list[Axes]]:
    """Square panels in reading order. They are to share their scales, so only outer ones tick."""
    lines = -(-len(titles) // _ACROSS)
    columns = -(-len(titles) // lines)
    side = min(3.2, 8.6 / columns - _GAP)
    figure = Figure(figsize=(_LEFT + columns * (side + _GAP), _BOTTOM + lines * (side + _HEAD)))
    areas = []
    for position, title in enumerate(titles):
        line, column = divmod(position, columns)
        bottom = _BOTTOM + (lines - 1 - line) * (side + _HEAD)
        axes = panel(figure, _LEFT + column * (side + _GAP), bottom, side, side)
        axes.set_title(label(title, int(side * 12)))
        axes.locator_params(nbins=4)
        if column:
            axes.set_yticks([])
        else:
            axes.set_ylabel(label(up, int(side * 13)))
        if position + columns < len(titles):
            axes.set_xticks([])
        else:
            axes.set_xlabel(label(across, int(side * 13)))
        areas.append(axes)
    return figure, areas


def largest_cohorts(predictions: pd.DataFrame) -> tuple[list[str], str]:
    """The cohorts that get a panel, and a sentence if that is not all of them."""
    sizes = predictions.groupby("test").size()
    note = f" The largest {_MOST_COHORTS} of {len(sizes)} cohorts are drawn."
    return sorted(sizes.nlargest(_MOST_COHORTS).index), note if len(sizes) > _MOST_COHORTS else ""


def diagonal(axes: Axes, low: float = 0.0, high: float = 1.0) -> None:
    """Give both axes this range, and mark where they are equal."""
    axes.plot([low, high], [low, high], color=MUTED, linewidth=0.8, linestyle="dashed", zorder=1)
    limits = (low - 0.02 * (high - low), high + 0.02 * (high - low))
    axes.set(xlim=limits, ylim=limits)
