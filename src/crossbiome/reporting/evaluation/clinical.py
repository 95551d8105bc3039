"""The sections of an evaluation's page that a clinician or a reviewer asks for."""

import pandas as pd

from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Plot, Section, Table
from crossbiome.reporting.cells import MISSING
from crossbiome.reporting.evaluation.clinical_plots import (
    contributions_plot,
    curve_plot,
    permutations_plot,
)
from crossbiome.reporting.evaluation.confounders import confounder_blocks
from crossbiome.reporting.measures import MEASURES, metric_forest
from crossbiome.reporting.style import label


def sections(result: Result) -> list[Section]:
    """Those whose tables the result holds."""
    drawers = {
        "Cut-off": ("decisions", _decisions),
        "Confounders": ("covariates", confounder_blocks),
        "Subgroups": ("subgroups", _subgroups),
        "Other diseases": ("other_diseases", _other_diseases),
        "Contributions": ("contributions", _contributions),
        "Smaller panels": ("panel_curve", _panel_curve),
        "More cohorts": ("cohort_curve", _cohort_curve),
        "Shuffled labels": ("permutations", _permutations),
    }
    found = [
        Section(title, draw(result))
        for title, (table, draw) in drawers.items()
        if table in result.tables
    ]
    if found and result.metrics["pipeline"].nunique() > 1:
        note = f"From here to the comparison of models, all is of {result.record['scrutinised']}."
        found[0] = Section(found[0].title, [note, *found[0].blocks])
    return found


def _shares(rows: pd.DataFrame) -> pd.Series:
    """``90% (84 to 94)``."""
    texts = [
        f"{row.value:.0%} ({100 * row.ci_low:.0f} to {100 * row.ci_high:.0f})"
        for row in rows.itertuples()
    ]
    return pd.Series(texts, rows.index, object)


def _decisions(result: Result) -> list[Block]:
    rows = result.decisions[result.decisions["pipeline"] == result.record["scrutinised"]]
    if rows.empty:
        return []
    cohorts = sorted(set(rows["test"]) - {"mean"})
    table = pd.DataFrame(index=[*cohorts, "mean"] if len(cohorts) > 1 else cohorts)
    table["Cut-off"] = rows[rows["test"] != "mean"].groupby("test")["cutoff"].mean()
    for metric, side in (("specificity", "Controls"), ("sensitivity", "Cases")):
        own = rows[rows["metric"] == metric].set_index("test")
        table[side] = own["n"].reindex(table.index).fillna(0).astype(int)
        table[metric.capitalize()] = _shares(own).reindex(table.index).fillna(MISSING)
    return [
        f"Each model's cut-off was set for {rows['target_specificity'].iloc[0] * 100:g}% "
        "specificity from its training samples alone, and then frozen. This is what it achieved in "
        "the held-out samples. It differs from the sensitivity at 90% specificity above, whose "
        "cut-off is picked with hindsight.",
        Table(table.rename({"mean": "Mean"}).reset_index(names="Cohort"), "With 95% intervals."),
    ]


def _subgroups(result: Result) -> list[Block]:
    blocks: list[Block] = []
    metric = result.record["metric"]
    for by, rows in result.subgroups.groupby("by", sort=False):
        main = rows[rows["metric"] == metric]
        names = [f"{label(row.subgroup)} (n = {row.n:,})" for row in main.itertuples()]
        against = main["against"].iloc[0]
        caption = f"{MEASURES[metric].title} by {by}, with its 95% interval, within cohorts."
        caption += " Cohorts count by their size here."
        caption += f" Each subgroup is compared with {against}." * (against != "own subgroup")
        figure = metric_forest(names, main, MEASURES[metric], title=by)
        blocks.append(Plot(f"subgroups-{by}", figure, main, caption))
        if len(called := rows[rows["metric"] != metric]):
            texts = called.assign(text=_shares(called) + " of " + called["n"].astype(str))
            table = texts.pivot(index="subgroup", columns="metric", values="text")
            table = table.reindex(main["subgroup"]).fillna(MISSING).rename(columns=str.capitalize)
            named = table.reset_index(names="Subgroup")
            blocks.append(Table(named, "At the frozen cut-off, with 95% intervals."))
    return blocks


def _other_diseases(result: Result) -> list[Block]:
    rows = result.other_diseases.sort_values("role", kind="stable")
    texts = rows.assign(text=_shares(rows) + " of " + rows["n"].astype(str))
    table = texts.pivot(index="test", columns="group", values="text")[rows["group"].unique()]
    cohorts = sorted(set(table.index) - {"pooled"})
    table = table.loc[[*cohorts, "pooled"] if len(cohorts) > 1 else cohorts].fillna(MISSING)
    table.insert(0, "Cohort", table.index.where(table.index != "pooled", "All"), True)
    return [
        "How often each group was called a case, by a model that was not trained on those samples. "
        "A model that is specific to its disease calls the others no more often than controls.",
        Table(table, "With 95% intervals."),
    ]


def _contributions(result: Result) -> list[Block]:
    caption = (
        "Each point is a held-out sample: how far the feature moved its score, coloured by how "
        "much of the feature it has. On the right are the mean size, and what more of the feature "
        "points to. A contribution shows what the model does, not what causes the outcome."
    )
    points = result.sample_contributions
    return [
        Plot("contributions", contributions_plot(points, result.contributions), points, caption)
    ]


def _panel_curve(result: Result) -> list[Block]:
    rows = result.panel_curve
    figure = curve_plot(rows, "features", "Features", MEASURES[result.record["metric"]], log=True)
    caption = (
        "Each training set kept the features that its own model found most important, and was "
        "fitted again. The band is the 95% interval of the mean; faint lines are cohorts."
    )
    return [Plot("panel-curve", figure, rows, caption)]


def _cohort_curve(result: Result) -> list[Block]:
    rows = result.cohort_curve
    figure = curve_plot(rows, "cohorts", "Training cohorts", MEASURES[result.record["metric"]])
    caption = (
        "Each cohort was predicted from this many others. The band is the 95% interval of the "
        "mean; faint lines are cohorts."
    )
    return [Plot("cohort-curve", figure, rows, caption)]


def _permutations(result: Result) -> list[Block]:
    rows = result.permutations
    caption = (
        f"The whole evaluation was repeated on {len(rows) - 1:,} shuffles of the labels within "
        f"cohorts: p = {result.record['permutation_p']:.2g}. With so many, p cannot be below "
        f"{1 / len(rows):.2g}."
    )
    figure = permutations_plot(rows["value"], MEASURES[result.record["metric"]])
    return [Plot("permutations", figure, rows, caption)]
