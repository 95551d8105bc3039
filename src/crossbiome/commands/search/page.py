"""The page of ``search``: the winner, its rivals, and what each option contributed."""

import pandas as pd

from crossbiome.commands.search.plots import combinations_plot, distribution_plot, options_plot
from crossbiome.errors import counted
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.reporting.cells import cell
from crossbiome.reporting.evaluation.comparison import difference_forest
from crossbiome.reporting.evaluation.performance import (
    SCHEMES,
    cohort_names,
    cohorts_table,
    mean_rows,
    metrics_side_by_side,
    pipeline_blocks,
    shown_rows,
    task,
)
from crossbiome.reporting.measures import MEASURES, Measure, metric_forest
from crossbiome.reporting.style import CASE, MUTED

_LEADERS, _LISTED = 10, 200
_FEWEST_FOR_HISTOGRAM = 10


def page(result: Result) -> Page:
    measure = MEASURES[result.record["metric"]]
    winner = pipeline_blocks(result, result.headline["pipeline"].iloc[0])
    by_cohort = [
        "These figures, and those that follow, are not corrected for the search.",
        *winner.pop("Performance"),
    ]
    return Page(
        f"The best of {len(result.ranking):,} pipelines for predicting {task(result)}",
        [
            Section("Score to report", _headline(result, measure)),
            Section("Winning pipeline", _winner_file(result)),
            Section("Ranking", _ranking(result, measure)),
            Section("What each option contributed", _options(result, measure)),
            Section("Failed and dropped pipelines", _stopped(result.ranking)),
            Section("Winner against baseline", _against_baseline(result)),
            Section("Winner by cohort", by_cohort),
            *(Section(title, blocks) for title, blocks in winner.items()),
            Section("Cohorts", [cohorts_table(result)]),
        ],
    )


def _headline(result: Result, measure: Measure) -> list[Block]:
    best, means = result.headline.iloc[0], mean_rows(result)
    rows = pd.concat([result.headline, means], join="inner", ignore_index=True)
    rows.insert(
        0, "estimate", ["Winner, corrected", "Winner, uncorrected", "Baseline"][: len(rows)]
    )
    figure = metric_forest(
        rows["estimate"].tolist(), rows, measure, colours=[CASE, MUTED, MUTED][: len(rows)]
    )
    caption = f"{SCHEMES[best.scheme][1]} Lines are 95% intervals."
    if best.sees != "nothing":
        caption += f" The winner saw the {best.sees} of held-out samples."
    return [
        f"Report the corrected {measure.title}, {cell(best.value)}. The winner scored "
        f"{cell(best.uncorrected)}, but it was picked on the very samples that gave that score, so "
        "its luck on them is part of it. The correction repeats the choice on resampled "
        "predictions, and scores each choice on errors that had no part in making it.",
        Plot("headline", figure, rows, caption),
    ]


def _winner_file(result: Result) -> list[Block]:
    return [
        Table(
            pd.DataFrame({name: text.splitlines()}),
            f"To fit it on all samples, give this file to crossbiome train: --pipeline {name}",
        )
        for name, text in result.files.items()
        if name.endswith(".toml")
    ]


def _ranking(result: Result, measure: Measure) -> list[Block]:
    finished, best = result.ranking.dropna(subset="value"), result.headline.iloc[0]
    stages = list(result.options["stage"].unique()) if "options" in result.tables else ["pipeline"]
    titles = {"rank": "Rank"} | {stage: stage.title() for stage in stages}
    titles |= {"value": measure.title}
    caption = f"Mean {measure.title} before correction ({measure.better} is better)"
    if (finished["lowest"] != finished["highest"]).any():
        titles |= {"lowest": "Lowest", "highest": "Highest"}
        caption += ", its range over cohorts,"
    titles |= {"features": "Features"}
    for column, plain, title in (("sees", "nothing", "Saw held out"), ("status", "ok", "Status")):
        titles |= {column: title} if (finished[column].head(_LISTED) != plain).any() else {}
    table = finished.assign(features=finished["features"].round())
    table = table.astype({"rank": int, "features": int})[list(titles)].rename(columns=titles)
    blocks: list[Block] = [Table(table, f"{caption} and the mean number of features.", _LEADERS)]
    if len(table) > _LEADERS:
        blocks.append(Details("More of the ranking", [Table(table, "From ranking.tsv.", _LISTED)]))
    if empty := finished["status"].str.startswith("selected no feature").sum():
        blocks.append(
            f"{counted(empty, 'pipeline')} selected no feature in at least one split, and there "
            "gave every sample the same score."
        )
    if len(finished) >= _FEWEST_FOR_HISTOGRAM:
        marks = {"Best": best.uncorrected, "Best, corrected": best.value}
        if "differences" in result.tables:
            marks["Baseline"] = mean_rows(result)["value"].iloc[-1]
        blocks.append(distribution_plot(finished["value"], marks, measure))
    return blocks


def _options(result: Result, measure: Measure) -> list[Block]:
    if "options" not in result.tables or result.options["pipelines"].max() < 2:
        return []  # with one pipeline an option, the ranking says it all
    options, ranking = result.options, result.ranking
    blocks: list[Block] = [
        "All pipelines were scored on the same samples, so these tests describe this grid on these "
        "data. They do not show that an option will be better in a new cohort.",
        options_plot(options, ranking, measure),
    ]
    if ranking["status"].str.startswith("dropped").any():
        blocks.insert(
            1,
            "The race dropped weak pipelines. They share the last rank, and are missing from the "
            "scores and the pairs, which therefore flatter weak options.",
        )
    elif options["stage"].nunique() > 1:
        blocks.append(combinations_plot(options, ranking, measure))
    titles = {"mean_value": f"Mean {measure.title}", "in_top": "In top 1%"}
    table = options.rename(
        columns=lambda name: titles.get(name, name.replace("_", " ").capitalize())
    )
    return [*blocks, Details("All options", [Table(table, "From options.tsv.", _LISTED)])]


def _stopped(ranking: pd.DataFrame) -> list[Block]:
    stopped = ranking[ranking["value"].isna()]
    if stopped.empty:
        return []
    reasons = stopped.groupby("status", as_index=False)["pipeline"].agg(["size", "first"])
    reasons.columns = ["Reason", "Pipelines", "For example"]
    named = stopped[["pipeline", "status"]].set_axis(["Pipeline", "Reason"], axis=1)
    return [
        f"Of {counted(len(ranking), 'pipeline')}, {len(stopped):,} did not finish.",
        Table(reasons.sort_values("Pipelines", ascending=False, kind="stable"), most=20),
        Details("Each pipeline", [Table(named, "From ranking.tsv.", _LISTED)]),
    ]


def _against_baseline(result: Result) -> list[Block]:
    if "differences" not in result.tables:
        failures = result.ranking["status"].str.startswith("failed").any()
        fate = "either won or failed" if failures else "is itself the winner"
        return [f"The baseline, which is the plainest pipeline of the grid, {fate}."]
    rows = shown_rows(result.differences)
    baseline = rows["baseline"].iloc[0]
    figure = difference_forest(cohort_names(rows), rows, pooled=rows["test"] == "mean", width=4.8)
    caption = (
        "The winner less the baseline on the same samples, with 95% intervals. The winner was "
        "picked on these samples, so its lead is overstated."
    )
    metrics = shown_rows(result.metrics[result.metrics["pipeline"] == baseline])
    by_cohort = Table(metrics_side_by_side(metrics, {"test": "Cohort"}), "From metrics.tsv.")
    return [
        f"The baseline is the plainest pipeline of the grid: {baseline}.",
        Plot("differences", figure, rows, caption),
        Details("The baseline by cohort", [by_cohort]),
    ]
