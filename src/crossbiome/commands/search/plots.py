"""Figures of a whole grid: how its scores are spread, and what each option contributed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from crossbiome.errors import counted
from crossbiome.reporting.blocks import Plot
from crossbiome.reporting.cells import cell
from crossbiome.reporting.heat_map import heat_map
from crossbiome.reporting.measures import Measure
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

_MOST_OPTIONS = 16  # of a stage
_QUANTILES = {"lowest": 0, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
_QUANTILES |= {"highest": 1}
_LINES = {"Best": (CASE, "dashed"), "Best, corrected": (CASE, "solid"), "Baseline": (INK, "dotted")}
_SIGNIFICANT = 0.05


def distribution_plot(values: pd.Series, marks: dict[str, float], measure: Measure) -> Plot:
    """A histogram of all pipelines' scores, with a line at each of ``marks``."""
    ceiling = _ceiling(values, measure)
    far = values > ceiling
    counts, edges = np.histogram(values[~far], int(np.clip(2 * np.sqrt(len(values)), 8, 60)))
    figure, axes = canvas(7.4, 2.2, left=0.8)
    axes.stairs(counts, edges, fill=True, color=CONTROL, alpha=0.55)
    legend = {}
    for name, value in marks.items():
        colour, dashes = _LINES[name]
        if value < ceiling:
            axes.axvline(value, color=colour, linestyle=dashes)
        legend[f"{name}: {cell(value)}"] = {"color": colour, "linestyle": dashes}
    axes.set(xlabel=f"Mean {measure.title} ({measure.better} is better)", ylabel="Pipelines")
    axes.locator_params(axis="y", integer=True, nbins=5)
    add_legend(figure, legend)
    caption = f"The scores of the {counted(len(values), 'pipeline')} that finished."
    if far.any():
        caption += f" Not drawn: {far.sum():,} with errors from {cell(values[far].min())} upwards."
    table = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "pipelines": counts})
    return Plot("distribution", figure, table, caption)


def _ceiling(values: pd.Series, measure: Measure) -> float:
    """Where an axis of errors ends, lest a diverged regression squeeze all others into a line."""
    return 5 * values.median() if measure.chance is None and values.median() else np.inf


def options_plot(options: pd.DataFrame, ranking: pd.DataFrame, measure: Measure) -> Plot:
    """A row for each option, under its stage: scores, mean rank, enrichment and paired gain."""
    table = _option_rows(options, ranking)
    stage_number = pd.factorize(table["stage"])[0]
    rows = np.arange(len(table)) + stage_number + 1
    names = [""] * (rows[-1] + 1)
    for row, option in zip(rows, table["option"], strict=True):
        names[row] = label(option, 30)
    left, height = max(text_width(names), 0.7) + 0.25, ROW * len(names)
    figure, scores = canvas(2.0, height, left=left, right=5.5, top=0.3)
    ranks, top, gains = (
        panel(figure, left + start, 0.5, width, height)
        for start, width in ((2.25, 1.1), (3.6, 0.7), (5.4, 1.15))
    )
    row_labels(scores, names)
    headings = np.setdiff1d(np.arange(len(names)), rows)
    beside = scores.get_yaxis_text1_transform(5)[0]
    for row, stage in zip(headings, table["stage"].unique(), strict=True):
        scores.text(0, row, stage.title(), transform=beside, ha="right", va="center", weight="bold")

    _boxes(scores, rows, table)
    if cut := table["highest"].max() > (ceiling := _ceiling(ranking["value"], measure)):
        scores.set_xlim(0, ceiling)
    scores.set(title="Scores", xlabel=f"Mean {measure.title}")
    ranks.barh(rows, table["mean_rank"].fillna(0), height=0.6, color=MUTED, alpha=0.6)
    ranks.set(title="Mean rank", xlabel="1 is best")
    _enrichment(top, rows, table)
    _gains(gains, rows, table)
    gains.set(title="Against the baseline", xlabel=f"Change in {measure.title}")
    for axes in (scores, ranks, top, gains):
        axes.set(yticks=[], ylim=scores.get_ylim())
        axes.locator_params(axis="x", nbins=4 if axes is scores else 2, integer=axes is top)
        for row in headings[1:]:
            axes.axhline(row, color=FAINT, linewidth=0.8)
    caption = (
        "Each option over all the pipelines that use it, best mean rank first. Boxes hold the "
        "middle half of the scores, and lines all of them. The p-value is Fisher's, one-sided, for "
        "being common in the top 1%. The change is the mean over pairs of pipelines that differ in "
        "that option alone, with the q-value of a Wilcoxon signed-rank test. Orange marks a p or q "
        f"below {_SIGNIFICANT}."
    )
    if cut:
        caption += " The largest errors lie beyond the axis."
    if len(table) < len(options):
        caption += f" A stage shows its best {_MOST_OPTIONS} options at most."
    return Plot("options", figure, table, caption)


def _option_rows(options: pd.DataFrame, ranking: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for stage, of_stage in options.groupby("stage", sort=False):
        best = of_stage.sort_values("mean_rank", kind="stable").head(_MOST_OPTIONS)
        scores = ranking.groupby(stage)["value"]
        spread = {name: best["option"].map(scores.quantile(q)) for name, q in _QUANTILES.items()}
        tables.append(best.assign(**spread))
    return pd.concat(tables, ignore_index=True)


def _boxes(axes: Axes, rows: np.ndarray, table: pd.DataFrame) -> None:
    axes.hlines(rows, table["lowest"], table["highest"], color=CONTROL, linewidth=0.8)
    axes.hlines(rows, table["lower_quartile"], table["upper_quartile"], "#80b8d8", linewidth=10)
    axes.plot(table["median"], rows, "|", color=INK, markersize=10, markeredgewidth=1.4)


def _enrichment(axes: Axes, rows: np.ndarray, table: pd.DataFrame) -> None:
    axes.barh(rows, table["in_top"], height=0.6, color=_colours(table["enrichment_p"]))
    axes.set(title="In the top 1%", xlabel="Pipelines")
    found = zip(table["in_top"], table["enrichment_p"], strict=True)
    _write(axes, rows, [_chance("p", p) if hits else "" for hits, p in found])


def _gains(axes: Axes, rows: np.ndarray, table: pd.DataFrame) -> None:
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.barh(rows, table["difference"].fillna(0), height=0.6, color=_colours(table["paired_q"]))
    axes.spines["left"].set_visible(False)
    texts = [_chance("q", row.paired_q) if row.pairs else "no pair" for row in table.itertuples()]
    _write(axes, rows, np.where(table["option"] == table["baseline"], "baseline", texts).tolist())


def _colours(chances: pd.Series) -> list[str]:
    return [CASE if chance < _SIGNIFICANT else "#a9b1ba" for chance in chances]


def _chance(name: str, value: float) -> str:
    return f"{name} < 0.0001" if value < 1e-4 else f"{name} = {value:.2g}"


def _write(axes: Axes, rows: np.ndarray, texts: list[str]) -> None:
    beside = axes.get_yaxis_text2_transform(4)[0]
    for row, text in zip(rows, texts, strict=True):
        axes.text(1, row, text, transform=beside, va="center", color=MUTED, size=8)


def combinations_plot(options: pd.DataFrame, ranking: pd.DataFrame, measure: Measure) -> Plot:
    """The mean score of each combination of the two stages whose options differ most in rank."""
    ranks = options.groupby("stage", sort=False)["mean_rank"]
    reach = ranks.max() - ranks.min()
    down, across = reach.nlargest(2).index
    table = ranking.groupby([down, across], as_index=False)["value"].mean()
    ordered = options.sort_values("mean_rank", kind="stable")
    rows, columns = (
        ordered.loc[ordered["stage"] == stage, "option"].head(_MOST_OPTIONS)
        for stage in (down, across)
    )
    table = table[table[down].isin(rows) & table[across].isin(columns)]
    matrix = table.pivot(index=down, columns=across, values="value")
    figure = heat_map(
        matrix.reindex(index=rows, columns=columns),
        scale=f"Mean {measure.title}",
        text=cell,
        limits=(table["value"].min(), table["value"].max()),
        rows_title=down.title(),
        columns_title=across.title(),
        colour_map="Blues" if measure.better == "higher" else "Blues_r",
    )
    caption = "The two stages that matter most, averaged over any others; darker blue is better."
    if matrix.count().sum() < len(rows) * len(columns):
        caption += " A grey cell has no finished pipeline."
    return Plot("combinations", figure, table, caption)
