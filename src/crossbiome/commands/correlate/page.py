"""The page of ``correlate``."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossbiome.commands.correlate.words import OVERALL, strongest_links
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.reporting.heat_map import heat_map
from crossbiome.reporting.ordination_plots import class_styles, ordination_plot
from crossbiome.reporting.single_cohort import single_cohort_section
from crossbiome.reporting.style import cohort_styles, taxon_label
from crossbiome.stats.meta import POOLED

_MOST_FEATURES = 25
_MOST_GROUPS = 4


def page(result: Result) -> Page:
    fdr = result.record["settings"]["fdr"]
    sections = [
        Section("Features", _features(result.results, fdr)),
        single_cohort_section(result),
        Section("Diversity", _diversity(result.diversity, fdr)),
        Section("The tables as wholes", _wholes(result)),
    ]
    return Page("Links between two tables", sections)


def _features(results: pd.DataFrame, fdr: float) -> list[Block]:
    pooled = results[(results["cohort"] == POOLED) & results["p"].notna()]
    overall = pooled[pooled["group"] == OVERALL]
    if overall.empty:
        return ["No pair could be tested; results.tsv gives the reasons."]
    features, terms = _shown(overall)
    shown = pooled[pooled["feature"].isin(features) & pooled["term"].isin(terms)]
    maps = []
    for group, rows in list(shown.groupby("group", sort=False))[:_MOST_GROUPS]:
        caption = (
            f"Pooled correlations{'' if group == OVERALL else f' in {group}'}, for the features "
            f"with the clearest links overall. A dot marks q ≤ {fdr:g}."
        )
        maps.append(Plot(f"links-{group}", _map(rows, features, terms, fdr), rows, caption))
    blocks: list[Block] = [maps[0]]
    if maps[1:]:
        blocks.append(Details("Within each class", maps[1:]))
    links = strongest_links(overall, fdr, 30).astype({"cohorts": int})
    if len(links):
        columns = ["feature", "term", "effect", "ci_low", "ci_high", "q", "n", "cohorts", "i2"]
        table = links.filter([*columns, "loo_p"]).dropna(axis=1, how="all")
        names = {
            "feature": "first table",
            "term": "second table",
            "effect": "rho",
            "loo_p": "worst p",
        }
        caption = "The strongest significant links. network.graphml has them all."
        if "loo_p" in table:
            caption += " Worst p is the largest with any one cohort left out."
        blocks.append(Table(table.rename(columns=names), caption))
    return blocks


def _shown(overall: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """The features with the smallest p-values, those with like correlations side by side."""
    clearest = overall.sort_values("p", kind="stable")
    features, terms = (clearest[name].unique()[:_MOST_FEATURES] for name in ("feature", "term"))
    chosen = overall[overall["feature"].isin(features) & overall["term"].isin(terms)]
    rho = chosen.pivot(index="feature", columns="term", values="effect").fillna(0)
    left, _, right = np.linalg.svd(rho.to_numpy(), full_matrices=False)
    # The angle in the plane of the two leading patterns.
    second = min(1, len(right) - 1)
    return (
        rho.index[np.argsort(np.arctan2(left[:, second], left[:, 0]))],
        rho.columns[np.argsort(np.arctan2(right[second], right[0]))],
    )


def _map(rows: pd.DataFrame, features: pd.Index, terms: pd.Index, fdr: float) -> Figure:
    rho, q = (
        rows.pivot(index="feature", columns="term", values=name).reindex(features, columns=terms)
        for name in ("effect", "q")
    )
    marks = pd.DataFrame(np.where(q <= fdr, "•", ""))
    return heat_map(
        rho.rename(index=taxon_label, columns=taxon_label),
        scale="Spearman's rho",
        limits=(-1, 1),
        marks=marks,
        rows_title="First table",
        columns_title="Second table",
    )


def _diversity(diversity: pd.DataFrame, fdr: float) -> list[Block]:
    rows = diversity[(diversity["cohort"] == POOLED) & diversity["p"].notna()]
    main = ["shannon", "richness"]
    rows = rows[rows["feature"].isin(main) & rows["term"].isin(main)]
    if rows.empty:
        return []
    pairs = rows.assign(pair=rows["feature"] + " with " + rows["term"])
    rho, q = (
        pairs.pivot(index="pair", columns="group", values=name)[rows["group"].unique()]
        for name in ("effect", "q")
    )
    marks = rho.map("{:.2f}".format) + np.where(q <= fdr, "*", "")
    figure = heat_map(rho, scale="Spearman's rho", limits=(-1, 1), marks=marks)
    caption = (
        f"An index of the first table with one of the second, pooled; * marks q ≤ {fdr:g}. "
        "diversity.tsv has all indices."
    )
    return [Plot("diversity", figure, rows, caption)]


def _wholes(result: Result) -> list[Block]:
    scores, outcome = result.coinertia, result.record["data"]["outcome"]
    if outcome is None:
        shade, styles = scores["cohort"], cohort_styles(sorted(set(scores["cohort"])))
    else:
        shade, styles = scores["outcome"], class_styles(result.record["classes"])
    figure = ordination_plot(
        scores[["first_axis1", "second_axis1"]],
        shade,
        styles,
        names=["First table", "Second table"],
        title="First co-inertia axis",
    )
    caption = (
        "The samples on the pair of axes that covary most. The axes are chosen to agree, so a "
        "trend appears by chance too; the RV test is the evidence."
    )
    tests = result.community.replace({"method": {"dcor": "distance correlation", "rv": "RV"}})
    return [Plot("coinertia", figure, scores, caption), Table(tests, "Permutation tests.")]
