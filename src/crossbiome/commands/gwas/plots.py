"""Manhattan and QQ plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special

from crossbiome.reporting.style import CASE, CONTROL, FAINT, MUTED, canvas, label

_SHADES = np.array([CONTROL, "#8fb8d6"])
_MOST_LABELS = 30


def manhattan_plot(
    skyline: pd.DataFrame, points: pd.DataFrame, thresholds: dict[str, float], title: str
) -> Figure:
    """Both frames have ``chrom``, ``pos`` and ``log10_p``; ``thresholds`` are p-values by name."""
    figure, axes = canvas(8.4, 2.3, top=0.3)
    both = pd.concat([skyline, points] if len(points) else [skyline])
    spans = both.groupby("chrom", sort=False)["pos"].agg(["min", "max"])
    spans = spans.loc[sorted(spans.index, key=lambda name: (len(name), name))]  # 2 before 10
    lengths = spans["max"] - spans["min"] + 1
    gap = 0.08 * lengths.mean()
    shifts = (lengths + gap).cumsum() - lengths - spans["min"]

    def placed(rows: pd.DataFrame) -> tuple[np.ndarray, Any]:
        shades = _SHADES[spans.index.get_indexer(rows["chrom"]) % 2]
        return (rows["pos"] + rows["chrom"].map(shifts)).to_numpy(dtype=float), shades

    across, shades = placed(skyline)
    axes.vlines(across, 0, skyline["log10_p"], colors=shades, linewidth=0.6, rasterized=True)
    across, shades = placed(points)
    is_hit = points["log10_p"] >= -np.log10(max(thresholds.values()))
    axes.scatter(
        across, points["log10_p"], s=np.where(is_hit, 16, 5), c=np.where(is_hit, CASE, shades),
        linewidths=0, rasterized=True, zorder=3,
    )  # fmt: skip
    for p, style in zip(dict.fromkeys(thresholds.values()), ("dashed", "dotted"), strict=False):
        axes.axhline(-np.log10(p), color=MUTED, linewidth=0.8, linestyle=style)
    named = lengths.nlargest(_MOST_LABELS).index
    below = axes.get_xaxis_text1_transform(3)[0]
    for name in named[lengths[named] > lengths.sum() / 150]:
        middle = shifts[name] + spans.loc[name].mean()
        text = label(name.removeprefix("chr"), 10)
        axes.text(middle, 0, text, transform=below, ha="center", va="top", fontsize=7)
    top = 1.08 * max(both["log10_p"].max(), -np.log10(min(thresholds.values())))
    axes.set(xticks=[], xlim=(0, (lengths + gap).sum() + gap), ylim=(0, top), ylabel="−log₁₀ p")
    axes.set_xlabel("Chromosome", labelpad=16)
    axes.set_title(title)
    return figure


def qq_plot(quantiles: pd.DataFrame) -> Figure:
    """``expected`` and ``observed`` -log10 p, at the p-value that so many ``tests`` reach."""
    figure, axes = canvas(3.2, 3.2)
    expected, ranks = quantiles["expected"], quantiles["tests"]
    low, high = (expected - np.log10(special.gammaincinv(ranks, q) / ranks) for q in (0.975, 0.025))
    axes.fill_between(expected, low, high, color=FAINT, linewidth=0)
    axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
    axes.plot(expected, quantiles["observed"], "o", color=CONTROL, markersize=2.5)
    axes.set(xlim=(0, None), ylim=(0, None), xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p")
    return figure
