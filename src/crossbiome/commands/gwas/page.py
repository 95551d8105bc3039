"""The page of ``gwas``, with its Manhattan and QQ plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special

from crossbiome.data.taxonomy import short_name
from crossbiome.errors import counted
from crossbiome.genetics.p_values import log10_p
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.reporting.style import CASE, CONTROL, FAINT, MUTED, canvas, label, taxon_label

_LEAD_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "eaf", "feature", "effect"]
_LOCUS_COLUMNS = [*_LEAD_COLUMNS, "odds_ratio", "or_low", "or_high", "p", "study_wide", "variants"]
_SHADES = np.array([CONTROL, "#8fb8d6"])
_MOST_LABELS = 30


def page(result: Result) -> Page:
    sections = [
        Section("Associations", [*_manhattans(result), *_loci(result.loci)]),
        Section("Calibration", _calibration(result)),
        Section("What was tested", _scope(result)),
    ]
    return Page("Genome-wide scan", sections)


def _manhattans(result: Result) -> list[Block]:
    listed = result.suggestive.assign(log10_p=log10_p(result.suggestive["z"].to_numpy(float)))
    thresholds, plots = result.record["thresholds"], []
    for feature, skyline in result.skyline.groupby("feature", sort=False):
        points = listed[listed["feature"] == feature] if feature else listed
        title = taxon_label(feature, 70) if feature else "All features"
        caption = (
            "Bars show the least p in each stretch of the genome, and dots the pairs of "
            "suggestive.tsv. The dashed line is the genome-wide threshold, and a dotted one the "
            "study-wide."
        )
        figure = manhattan_plot(skyline, points, thresholds, title)
        name = f"manhattan-{short_name(feature)}" if feature else "manhattan"
        plots.append(Plot(name, figure, skyline, "" if feature else caption))
    return (
        [plots[0], Details("The features with the best hits", plots[1:])] if plots[1:] else [*plots]
    )


def _loci(loci: pd.DataFrame) -> list[Block]:
    if loci.empty:
        return ["No pair reaches the genome-wide threshold. suggestive.tsv lists the nearest."]
    shown = loci[[name for name in _LOCUS_COLUMNS if name in loci]]
    shown = shown.assign(feature=shown["feature"].map(short_name))
    caption = (
        "Each locus's strongest variant. Effects are for each copy of the effect allele; an odds "
        "ratio above 1 means more of the feature. hits.tsv lists every hit."
    )
    return [Table(shown.drop(columns="effect") if "odds_ratio" in shown else shown, caption)]


def _calibration(result: Result) -> list[Block]:
    caption = (
        "All tests together. The band holds 95% of independent null tests; linked variants stray "
        "further. A rise along the whole line points to confounding."
    )
    inflation = result.inflation.sort_values("lambda", ascending=False)
    inflation = inflation.assign(feature=inflation["feature"].map(short_name))
    meaning = "Lambda is the median statistic over that of chance. It is near 1 in a sound scan."
    return [
        Plot("qq", qq_plot(result.quantiles), result.quantiles, caption),
        Details("Lambda of each feature", [Table(inflation, meaning, most=500)]),
    ]


def _scope(result: Result) -> list[Block]:
    variants = result.record["variants"]
    counts = {"tested": variants["tested"]} | variants["left_out"]
    statuses = result.features["status"].replace("", "tested").value_counts()
    blocks: list[Block] = [
        Table(pd.DataFrame(counts.items(), columns=["Variants", "Number"])),
        Table(statuses.rename_axis("Features").reset_index(name="Number")),
    ]
    if len(pairs := result.relatives):
        title = f"{counted(len(pairs), 'pair')} of close relatives"
        blocks.append(Details(title, [Table(pairs, "From relatives.tsv.")]))
    return blocks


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
        across,
        points["log10_p"],
        s=np.where(is_hit, 16, 5),
        c=np.where(is_hit, CASE, shades),
        linewidths=0,
        rasterized=True,
        zorder=3,
    )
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
