"""The page of ``profile``."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Page, Plot, Section, Table
from crossbiome.reporting.style import (
    FAINT,
    MUTED,
    ROW,
    add_legend,
    canvas,
    label,
    row_labels,
    text_width,
)

_FATES = {
    "known": ("Known organisms", "#0072b2"),
    "novel": ("Novel bins", "#009e73"),
    "phage": ("Phages", "#e69f00"),
    "unassigned": ("Unassigned", FAINT),
    "host": ("Host", "#cc79a7"),
    "low_quality": ("Failed cleaning", MUTED),
}
_MOST_NAMED = 40


def page(result: Result) -> Page:
    sections = [
        Section("Where the reads went", _accounting(result.accounting)),
        Section("Novel organisms", _bins(result) if "bins" in result.tables else []),
    ]
    return Page("From reads to tables", sections)


def _accounting(accounting: pd.DataFrame) -> list[Block]:
    rows = accounting.sort_values("cohort", kind="stable")
    caption = (
        "Each sample's reads, cohort by cohort; a pair counts once. Known organisms are those of "
        "Centrifuge or else Kraken 2, at any rank. MetaPhlAn assigns no reads."
    )
    blocks: list[Block] = [Plot("accounting", _bars(rows), rows, caption)]
    if rows["cohort"].nunique() > 1:
        cohorts = rows.groupby("cohort")
        shares = cohorts[list(_FATES)].sum().div(cohorts["reads"].sum(), axis=0) * 100
        facts = pd.DataFrame({"samples": cohorts.size(), "median reads": cohorts["reads"].median()})
        table = facts.astype(int).join(shares).reset_index()
        blocks.append(Table(table, "Percent of each cohort's reads."))
    return [*blocks, Table(rows, "From accounting.tsv.")]


def _bars(rows: pd.DataFrame) -> Figure:
    """A bar for each sample, which is named if they are few, and by its cohort if not."""
    few = len(rows) <= _MOST_NAMED
    firsts = rows["cohort"].mask(rows["cohort"].duplicated(), "")
    names = [label(name) for name in (rows["sample_id"] if few else firsts)]
    height = ROW * min(len(rows), _MOST_NAMED)
    figure, axes = canvas(5.5, height, left=text_width(names) + 0.25, right=0.3)
    edges, start = np.arange(len(rows) + 1) - 0.5, np.zeros(len(rows))
    legend = {}
    for fate, (title, colour) in _FATES.items():
        if rows[fate].any():
            end = start + 100 * (rows[fate] / rows["reads"]).to_numpy()
            axes.stairs(end, edges, baseline=start, orientation="horizontal", fill=True, fc=colour)
            legend[title] = {"color": colour, "linewidth": 8}
            start = end
    if few:
        axes.hlines(edges, 0, 100, color="white", linewidth=2)
    row_labels(axes, names)
    axes.set(xlim=(0, 100), xlabel="Percent of reads")
    add_legend(figure, legend)
    return figure


def _bins(result: Result) -> list[Block]:
    if result.bins.empty:
        return ["The unclassified reads formed no bin."]
    rows = []
    for name, held_out in result.record["held_out"].items():
        sources = result.bin_sources[result.bin_sources["table"] == name]
        rows.append(
            {
                "table": name,
                "bins": (result.bins["table"] == name).sum(),
                "samples assembled": len(sources),
                "their cohorts": ", ".join(sorted(set(sources["cohort"]))),
                "held out": ", ".join(held_out),
            }
        )
    largest = result.bins.sort_values("reads", ascending=False, kind="stable")
    return [
        Table(pd.DataFrame(rows), "bin_sources.tsv names every sample that shaped a set of bins."),
        Table(largest, "The bins with most reads. Their completeness is not checked.", most=30),
    ]
