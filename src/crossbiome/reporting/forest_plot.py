"""Estimates with their intervals, one a row, and pooled estimates as diamonds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from crossbiome.reporting.cells import interval
from crossbiome.reporting.style import (
    CONTROL,
    INK,
    MUTED,
    ROW,
    canvas,
    label,
    row_labels,
    text_width,
)


def forest_plot(
    names: Sequence[str],
    value: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    axis: str,
    pooled: ArrayLike = False,
    reference: float | None = 0.0,
    limits: tuple[float, float] | None = None,
    colours: Sequence[str] | None = None,
    title: str = "",
    width: float = 3.0,
    longest: int = 48,
    decimals: int | None = None,
) -> Figure:
    """Rows run from the top down, with their numbers on the right.

    Parameters
    ----------
    axis
        What the values are.
    pooled
        Which rows are summaries.
    reference
        The value of no effect, if there is one.
    longest
        Letters kept of a name.
    """
    value, low, high = (np.asarray(column, dtype=float) for column in (value, low, high))
    names = [label(name, longest) for name in names]
    numbers = [interval(a, b, c, decimals) for a, b, c in zip(value, low, high, strict=True)]
    rows = np.arange(len(names))
    diamond = np.broadcast_to(np.asarray(pooled, dtype=bool), rows.shape) & np.isfinite(high - low)
    shades = np.array([CONTROL] * len(names) if colours is None else colours)
    figure, axes = canvas(
        width,
        ROW * max(len(names), 1),
        left=text_width(names) + 0.2,
        right=text_width(numbers) + 0.25,
        top=0.35 if title else 0.1,
    )
    if reference is not None:
        axes.axvline(reference, color=MUTED, linewidth=0.8, linestyle="dashed")
    single = ~diamond & np.isfinite(value)
    axes.hlines(rows[single], low[single], high[single], colors=shades[single].tolist())
    axes.scatter(value[single], rows[single], c=shades[single].tolist(), s=24, zorder=3)
    for row in rows[diamond]:
        corners = [low[row], value[row], high[row], value[row]]
        axes.fill(corners, [row, row - 0.32, row, row + 0.32], color=INK, linewidth=0.5)
    beside = axes.get_yaxis_text2_transform(8)[0]
    for row, text in enumerate(numbers):
        axes.text(1, row, text, transform=beside, va="center", color=INK if diamond[row] else MUTED)
    row_labels(axes, names)
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)
    axes.set(xlabel=label(axis, 70), title=label(title, 50), xlim=limits)
    return figure
