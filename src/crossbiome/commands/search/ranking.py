"""Running a grid in full or as a race, and ranking its pipelines and their options."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, wilcoxon

from crossbiome.errors import InputError
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.runner import Fits, Runner
from crossbiome.evaluation.scoring import CohortCell, cells_of, pipeline_columns
from crossbiome.execution.threads import thread_map
from crossbiome.models.pipeline.integration import MERGE
from crossbiome.models.pipeline.recipe import NONE, Recipe
from crossbiome.models.pipeline.registry import STAGES
from crossbiome.stats.multiple import adjust_p
from crossbiome.validation.selection import corrected_best, hopeless
from crossbiome.validation.splits import Split
from crossbiome.validation.targets import FEWEST_TO_TRAIN

TOP_SHARE = 0.01
_PLAIN = {"model": "forest", "integrate": MERGE}


@dataclass(frozen=True, eq=False)
class Search:
    """``finished`` recipes have a row in ``draws``; all others have a reason in ``stopped``.

    ``draws`` is finished recipes x cells x (1 + bootstrap draws) of the first metric, signed so
    that higher is better.
    """

    finished: list[Recipe]
    cells: list[CohortCell]
    draws: np.ndarray
    fits: Fits
    stopped: dict[Recipe, str] = field(default_factory=dict)

    @property
    def winner(self) -> Recipe:
        return self.finished[self.draws[:, :, 0].mean(axis=1).argmax()]


def run_search(
    runner: Runner,
    recipes: Sequence[Recipe],
    splits: Sequence[Split],
    *,
    race: bool,
    protected: Sequence[Recipe] = (),
    importance: bool = False,
) -> Search:
    """A race runs split by split, the largest test first; it never drops ``protected`` recipes."""
    inputs = runner.inputs
    cells = [cell for cell in cells_of(splits, inputs) if not (cell.obstacle or cell.is_diagonal)]
    cells = [
        cell
        for cell in cells
        if not any(inputs.lacks(split.train, FEWEST_TO_TRAIN) for split in cell.splits)
    ]
    if not cells:
        raise InputError(
            "No pipeline can be scored: wherever a cohort can be tested, the training samples have "
            "one class or are too few. Use --scheme cv, or add a cohort."
        )
    needed = list(dict.fromkeys(split for cell in cells for split in cell.splits))
    needed.sort(key=lambda split: (split.repeat, -len(split.test)))
    alive = list(recipes)
    stopped: dict[Recipe, str] = {}
    fits: Fits = {}
    evidence: dict[Recipe, list[np.ndarray]] = {recipe: [] for recipe in alive}
    rounds = [[split] for split in needed] if race else [needed]
    for number, batch in enumerate(rounds, 1):
        fits |= runner.run(alive, batch, importance=importance)
        unit = CohortCell(batch[0].source, f"round {number}", batch[0].test, batch, inputs)
        stopped |= {r: f"failed: {why}" for r in alive if (why := unit.failure(r, fits))}
        alive = [recipe for recipe in alive if recipe not in stopped]
        if number == len(rounds) or not alive or unit.obstacle or batch[0].repeat > 1:
            continue
        for recipe, latest in zip(alive, _draws(alive, [unit], fits)[:, 0], strict=True):
            evidence[recipe].append(latest)
        trailing = hopeless(np.array([evidence[recipe] for recipe in alive]), inputs.seed)
        for recipe in compress(alive, trailing):
            if recipe not in protected:
                stopped[recipe] = f"dropped after {number} of {len(rounds)} splits"
        alive = [recipe for recipe in alive if recipe not in stopped]
    return Search(alive, cells, _draws(alive, cells, fits), fits, stopped)


def _draws(recipes: Sequence[Recipe], cells: Sequence[CohortCell], fits: Fits) -> np.ndarray:
    def of_cell(cell: CohortCell) -> np.ndarray:
        weights, sign = cell.weights(), cell.inputs.target.sign
        rows = [sign * cell.resampled(recipe, fits, weights)[0] for recipe in recipes]
        return np.array(rows).reshape(len(recipes), weights.shape[1])

    return np.stack(thread_map(of_cell, cells), axis=1)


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


def ranking_table(inputs: ModelInputs, recipes: Sequence[Recipe], search: Search) -> pd.DataFrame:
    """One row a recipe, best first. Only finished recipes have a value and a rank."""
    sign, splits = inputs.target.sign, {split for cell in search.cells for split in cell.splits}
    by_cell = dict(zip(search.finished, sign * search.draws[:, :, 0], strict=True))
    rows = []
    for recipe in recipes:
        scores = by_cell.get(recipe, np.array([np.nan]))
        features = [search.fits[recipe, s].features for s in splits if (recipe, s) in search.fits]
        status = search.stopped.get(recipe, "ok")
        if status == "ok" and 0 in features:
            status = f"selected no feature in {features.count(0)} of {len(features)} splits"
        values = {"value": scores.mean(), "lowest": scores.min(), "highest": scores.max()}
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
            chosen = ran[stage] == option
            row = {"stage": stage, "option": option, "pipelines": chosen.sum()}
            row |= {
                "mean_value": ran.loc[chosen, "value"].mean(),
                "mean_rank": ranks[chosen].mean(),
            }
            hits = int((chosen & top).sum())
            enriched = hypergeom.sf(hits - 1, len(ran), chosen.sum(), top.sum())
            row |= {"in_top": hits, "enrichment_p": enriched, "baseline": baselines[stage]}
            gaps = paired.reindex(columns=[option, baselines[stage]]).diff(-1, axis=1).iloc[:, 0]
            gaps = gaps.dropna() if option != baselines[stage] else gaps.iloc[:0]
            p = wilcoxon(gaps).pvalue if gaps.any() else 1.0 if len(gaps) else np.nan
            rows.append(row | {"pairs": len(gaps), "difference": gaps.mean(), "paired_p": p})
    table = pd.DataFrame(rows)
    return table.assign(paired_q=adjust_p(table["paired_p"].to_numpy())) if rows else table


def headline_table(inputs: ModelInputs, found: Search, metrics: pd.DataFrame) -> pd.DataFrame:
    """The winner's score with and without the correction. Its interval reaches as much further."""
    target = inputs.target
    mean = metrics[(metrics["test"] == "mean") & (metrics["metric"] == target.metrics[0])].iloc[0]
    corrected = target.sign * corrected_best(found.draws, inputs.seed)
    shift = corrected - mean["value"]
    interval = mean["ci_low"] + min(shift, 0), mean["ci_high"] + max(shift, 0)
    low, high = np.clip(interval, 0, 1 if target.sign > 0 else np.inf)
    names = mean[["scheme", "pipeline", "sees", "metric"]].to_dict()
    values = {"value": corrected, "ci_low": low, "ci_high": high, "uncorrected": mean["value"]}
    return pd.DataFrame([names | values])
