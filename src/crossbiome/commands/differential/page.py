"""The page of `differential`: for each term, the markers, their cohorts and who agrees."""

import numpy as np
import pandas as pd

from crossbiome.commands.differential.plots import intersections, upset_plot, volcano_plot
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.reporting.forest_plot import forest_plot
from crossbiome.reporting.heat_map import heat_map
from crossbiome.reporting.style import CASE, CONTROL, MUTED, taxon_label
from crossbiome.stats.meta import POOLED

_TABLE_ROWS, _PLOT_ROWS, _OWN_FORESTS, _INTERSECTIONS = 50, 25, 2, 24
_PART_EFFECTS = {"prevalence": "log odds ratio of presence", "abundance": "log2 fold change"}
_HEADINGS = {
    "name": "Feature",
    "effect": "Effect",
    "ci_low": "From",
    "ci_high": "To",
    "q": "q",
    "prevalence_case": "In cases",
    "prevalence_control": "In controls",
    "cohorts": "Cohorts",
    "i2": "I² (%)",
    "loo_p": "Worst p",
}


def page(result: Result) -> Page:
    sections = []
    terms = result.record["terms"]
    for position, (term, title) in enumerate(terms.items(), start=1):
        rows = _where(result.results, "term", term)
        suffix = f"-{position}" if len(terms) > 1 else ""
        sections += _term_sections(rows, title, result.record, suffix)
    return Page("Biomarkers", [*sections, Section("Not tested", _untested(result.results))])


def _where(rows: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    """Without a copy where that is all rows, of which there can be millions."""
    chosen = rows[column] == value
    return rows if chosen.all() else rows[chosen]


def _calls(rows: pd.DataFrame, kind: str, chosen: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {name: rows[name][chosen] for name in ("feature", kind, "p", "significant")}
    )


def _term_sections(rows: pd.DataFrame, title: str, record: dict, suffix: str) -> list[Section]:
    method, effect = next(iter(record["effects"].items()))
    leading = _where(rows, "method", method)
    pooled = leading[(leading["cohort"] == POOLED) & leading["effect"].notna()]
    blocks: list[Block] = [f"No feature has an estimate from {method}."]
    by_cohort: list[Block] = []
    if not pooled.empty:
        names = pooled["feature"].head(_TABLE_ROWS).map(taxon_label)
        if method == "two-part":
            names += np.where(pooled["part"].head(_TABLE_ROWS) == "abundance", " ▲", "")
        pooled = pooled.assign(name=names)
        blocks = _markers(pooled, method, effect, record["settings"]["fdr"], suffix)
        if leading["cohort"].nunique() > 2:
            by_cohort = _cohorts(leading, pooled.head(_PLOT_ROWS), effect, suffix)
    agreement = [
        *_upset(_calls(leading, "cohort", leading["cohort"] != POOLED), "cohort", suffix),
        *_upset(_calls(rows, "method", rows["cohort"] == POOLED), "method", suffix),
    ]
    return [
        Section(title, blocks),
        Section(f"{title}: by cohort", by_cohort),
        Section(f"{title}: agreement", agreement),
    ]


def _markers(
    pooled: pd.DataFrame, method: str, effect: str, fdr: float, suffix: str
) -> list[Block]:
    top = pooled.head(_PLOT_ROWS)
    meaning = f"The effect is the {effect}."
    if method == "two-part":
        meaning = (
            "Each feature shows its stronger part: the log odds ratio of its presence, or (▲) the "
            "log2 fold change where it is present. Its p-value allows for that choice."
        )
    colours = np.select([~top["significant"], top["effect"] > 0], [MUTED, CASE], CONTROL)
    forest = forest_plot(
        list(top["name"]),
        top["effect"],
        top["ci_low"],
        top["ci_high"],
        axis=effect,
        colours=colours.tolist(),
    )
    table = pooled.head(_TABLE_ROWS).filter(_HEADINGS).dropna(axis=1, how="all")
    table = table.astype({"cohorts": int}).rename(columns=_HEADINGS)
    explanation = (
        "From and To bound the 95% interval. In cases and In controls are shares of samples that "
        "hold the feature. I² is the share of the variation between cohorts that chance does not "
        "explain. Worst p is the largest pooled p-value with any one cohort left out."
    )
    shown = ["feature", "effect", "ci_low", "ci_high", "p", "q", "significant", "part"]
    return [
        f"These figures show {method}. {meaning} Coloured features have q < {fdr:g}.",
        Plot(
            f"volcano{suffix}",
            volcano_plot(pooled, effect),
            pooled.filter(shown),
            "Every feature with an estimate.",
        ),
        Plot(
            f"forest{suffix}",
            forest,
            top.filter(shown),
            f"The {len(top)} features with the smallest p-values, with 95% intervals.",
        ),
        Details(f"The first {len(table)} features", [Table(table, explanation)]),
    ]


def _cohorts(rows: pd.DataFrame, top: pd.DataFrame, effect: str, suffix: str) -> list[Block]:
    rows = rows[rows["feature"].isin(top["feature"])].dropna(axis=1, how="all")
    cohorts = [*rows["cohort"].unique()[1:], POOLED]

    def wide(column: str) -> pd.DataFrame:
        table = rows.pivot(index="feature", columns="cohort", values=column)
        return table.loc[top["feature"], cohorts].set_axis(top["name"])

    effects = wide("effect")
    reach = float(np.nanquantile(effects.abs(), 0.97)) or 1.0
    marks = wide("significant").map({True: "•", False: ""}.get)
    blocks: list[Block] = [
        Plot(
            f"heat-map{suffix}",
            heat_map(effects, scale="Effect", limits=(-reach, reach), marks=marks),
            rows.filter(["feature", "cohort", "effect", "q", "status"]),
            "The same features in each cohort. A dot marks significance in that cohort alone; "
            "grey cells have no estimate.",
        )
    ]
    for rank, marker in enumerate(top.head(_OWN_FORESTS).itertuples(), start=1):
        own = rows[rows["feature"] == marker.feature].set_index("cohort").loc[cohorts]
        own = own.reindex(columns=["feature", "effect", "ci_low", "ci_high", "p", "n"])
        figure = forest_plot(
            cohorts,
            own["effect"],
            own["ci_low"],
            own["ci_high"],
            pooled=own.index == POOLED,
            axis=_PART_EFFECTS.get(getattr(marker, "part", ""), effect),
            title=taxon_label(marker.feature, 36),
            colours=[MUTED] * len(cohorts),
            width=2.0,
        )
        caption = f"{marker.name} in each cohort, with 95% intervals."
        blocks.append(Plot(f"forest{suffix}-marker-{rank}", figure, own.reset_index(), caption))
    return blocks


def _upset(rows: pd.DataFrame, kind: str, suffix: str) -> list[Block]:
    """Which features each cohort, or each method, finds."""
    sets = rows.loc[rows["p"].notna(), kind].unique()
    if len(sets) < 2:
        return []
    if not rows["significant"].any():
        return [f"No {kind} finds a feature on its own."]
    table = intersections(rows.pivot(index="feature", columns=kind, values="significant")[sets])
    caption = f"Significant features by the {kind}s that find them; totals are in brackets."
    if len(table) > _INTERSECTIONS:
        caption += f" The largest {_INTERSECTIONS} of {len(table)} combinations are drawn."
    return [Plot(f"upset-{kind}s{suffix}", upset_plot(table, _INTERSECTIONS), table, caption)]


def _untested(results: pd.DataFrame) -> list[Block]:
    rows = results[(results["cohort"] == POOLED) & results["p"].isna()]
    if rows.empty:
        return []
    counts = rows.groupby(["term", "method", "status"], sort=False).size()
    table = counts.reset_index().set_axis(["Term", "Method", "Reason", "Features"], axis=1)
    return [Table(table, "These features keep their rows in results.tsv, with the reason.")]
