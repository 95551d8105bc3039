"""The tables of a search: its ranking, and what each option contributed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, wilcoxon

from crossbiome.commands.search.searching import Search
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.scoring import pipeline_columns
from crossbiome.models.pipeline.integration import MERGE
from crossbiome.models.pipeline.recipe import NONE, Recipe
from crossbiome.models.pipeline.registry import STAGES
from crossbiome.stats.multiple import adjust_p
from crossbiome.validation.selection import corrected_best

TOP_SHARE = 0.01
_PLAIN = {"model": "forest", "integrate": MERGE}


def option_columns(recipes: Sequence[Recipe]) -> pd.DataFrame:
    """Each recipe's choice at each stage where the grid has more than one."""
    table = pd.DataFrame([recipe.options for recipe in recipes])
    stages = [stage for stage in ("level", *STAGES, "integrate") if stage in table]
    table = table[stages].fillna({stage: _PLAIN.get(stage, NONE) for stage in stages})
    return table.loc[:, table.nunique() > 1]


def baseline_options(options: pd.DataFrame) -> dict[str, str]:
    """Each stage's plainest choice: none, the forest, the finest level, or else the first."""
    chosen = {}
    for stage, values in options.items():
        plain = values.iloc[-1] if stage == "level" else _PLAIN.get(str(stage), NONE)
        chosen[str(stage)] = plain if plain in set(values) else values.iloc[0]
    return chosen


def baseline_recipe(recipes: Sequence[Recipe]) -> Recipe:
    options = option_columns(recipes)
    return recipes[int((options == pd.Series(baseline_options(options))).sum(axis=1).argmax())]


def ranking_table(inputs: Inputs, recipes: Sequence[Recipe], search: Search) -> pd.DataFrame:
    """One row a recipe, best first. Only finished recipes have a value and a rank."""
    sign, splits = inputs.target.sign, {split for cell in search.cells for split in cell.splits}
    by_cell = dict(zip(search.finished, sign * search.draws[:, :, 0], strict=True))
    rows = []
    for recipe in recipes:
        own = by_cell.get(recipe, np.array([np.nan]))
        features = [search.fits[recipe, s].features for s in splits if (recipe, s) in search.fits]
        status = search.stopped.get(recipe, "ok")
        if status == "ok" and 0 in features:
            status = f"selected no feature in {features.count(0)} of {len(features)} splits"
        values = {"value": own.mean(), "lowest": own.min(), "highest": own.max()}
        values |= {"features": np.mean(features), "status": status}
        rows.append(pipeline_columns(recipe) | {"metric": inputs.target.metrics[0]} | values)
    table = pd.DataFrame(rows).join(option_columns(recipes))
    table.insert(0, "rank", (-sign * table["value"]).rank(method="min").astype("Int64"))
    return table.sort_values("rank", kind="stable", ignore_index=True)


def options_table(ranking: pd.DataFrame, recipes: Sequence[Recipe], sign: int) -> pd.DataFrame:
    """For each option: its mean rank, its share of the top 1%, and its gain over the baseline.

    The gain pairs pipelines that differ in that option alone. Pipelines share their data, so these
    p-values describe the grid and say little about new cohorts.
    """
    options = option_columns(recipes)
    baselines, stages = baseline_options(options), list(options.columns)
    # A pipeline that a race dropped ranks below all that finished.
    ran = ranking[~ranking["status"].str.startswith("failed")]
    ranks = (-sign * ran["value"]).rank(na_option="bottom")
    top = ran["rank"].fillna(len(ran) + 1) <= max(1, round(TOP_SHARE * len(ran)))
    rows = []
    for stage in stages:
        others = [other for other in stages if other != stage]
        keys = ran[others].agg("\t".join, axis=1) if others else pd.Series("", ran.index)
        paired = ran.groupby([keys, stage])["value"].mean().unstack()
        for option in options[stage].unique():
            own = ran[stage] == option
            row = {"stage": stage, "option": option, "pipelines": own.sum()}
            row |= {"mean_value": ran.loc[own, "value"].mean(), "mean_rank": ranks[own].mean()}
            hits = int((own & top).sum())
            enriched = hypergeom.sf(hits - 1, len(ran), own.sum(), top.sum())
            row |= {"in_top": hits, "enrichment_p": enriched, "baseline": baselines[stage]}
            gaps = paired.reindex(columns=[option, baselines[stage]]).diff(-1, axis=1).iloc[:, 0]
            gaps = gaps.dropna() if option != baselines[stage] else gaps.iloc[:0]
            p = wilcoxon(gaps).pvalue if gaps.any() else 1.0 if len(gaps) else np.nan
            rows.append(row | {"pairs": len(gaps), "difference": gaps.mean(), "paired_p": p})
    table = pd.DataFrame(rows)
    return table.assign(paired_q=adjust_p(table["paired_p"].to_numpy())) if rows else table


def headline_table(inputs: Inputs, found: Search, metrics: pd.DataFrame) -> pd.DataFrame:
    """The winner's score with and without the correction. Its interval reaches as much further."""
    target = inputs.target
    own = metrics[(metrics["test"] == "mean") & (metrics["metric"] == target.metrics[0])].iloc[0]
    corrected = target.sign * corrected_best(found.draws, inputs.seed)
    shift = corrected - own["value"]
    interval = own["ci_low"] + min(shift, 0), own["ci_high"] + max(shift, 0)
    low, high = np.clip(interval, 0, 1 if target.sign > 0 else np.inf)
    names = own[["scheme", "pipeline", "sees", "metric"]].to_dict()
    values = {"value": corrected, "ci_low": low, "ci_high": high, "uncorrected": own["value"]}
    return pd.DataFrame([names | values])
