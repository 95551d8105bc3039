"""The page of ``gwas``."""

import pandas as pd

from crossbiome.commands.gwas.p_values import log10_p
from crossbiome.commands.gwas.plots import manhattan_plot, qq_plot
from crossbiome.data.taxonomy import short_name
from crossbiome.errors import counted
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.reporting.style import taxon_label

_LOCUS_COLUMNS = [
    "variant", "chrom", "pos", "effect_allele", "eaf", "feature", "effect", "odds_ratio", "or_low",
    "or_high", "p", "study_wide", "variants",
]  # fmt: skip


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
