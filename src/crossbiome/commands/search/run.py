"""``search``: which pipeline is best?"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.model_study import load_model_table, model_study
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.commands.search.ranking import (
    baseline_recipe,
    headline_table,
    options_table,
    ranking_table,
)
from crossbiome.commands.search.searching import run_search
from crossbiome.commands.winner import WINNER_FILE, with_winner
from crossbiome.data.journal import Note
from crossbiome.data.levels import levels_of
from crossbiome.data.study import Study
from crossbiome.errors import InputError, check_options, counted, listing, suggestion
from crossbiome.evaluation import words as wording
from crossbiome.evaluation.assessment import assess
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Runner, open_runner
from crossbiome.evaluation.schemes import plan_schemes
from crossbiome.evaluation.scoring import Schemes, all_splits
from crossbiome.execution.cache import resume_file
from crossbiome.execution.threads import limit_threads
from crossbiome.io.output.result import Result
from crossbiome.model_options import ValidationOptions
from crossbiome.models.pipeline.grid import (
    chosen_recipes,
    named_grids,
    pipeline_text,
    read_pipeline_file,
)
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.options.declaring import Source, split_list

# Up to this many pipelines, measuring importances in all costs less than refitting the two shown.
_FEW_PIPELINES = 24


@command
def search(
    table: Source = None,
    metadata: Source = None,
    *,
    grid: Mapping[str, Any] | Path | str | None = None,
    race: bool = False,
    cache: Path | str | None = None,
    out: Path | str | None = None,
    **options: Unpack[ValidationOptions],
) -> Result:
    """Score every pipeline of a grid, and report the winner without the luck that made it win.

    Parameters
    ----------
    table, metadata
        As for `load_dataset`.
    grid
        ``midx``, ``midx-adenoma``, ``midx-screen``, a TOML file, or a mapping from stages to lists
        of choices. Options such as ``model`` replace that stage of the grid.
    race
        Drop pipelines as soon as they clearly trail the leader.
    cache
        A file that keeps finished work for later searches. By default, one beside ``out`` lasts
        until the result is saved, so that a killed search resumes.
    out
        A folder for the tables, figures and report, and the winner's ``best.toml``.
    **options
        See `ValidationOptions`.

    Returns
    -------
    Result
        With the tables ``ranking``, ``headline`` and ``options``, and those that `evaluate` gives
        for the winner and the baseline.
    """
    check_options(options, ValidationOptions)
    check_out(out, options, table, metadata, grid)
    options = with_winner(options)
    if len(split_list(options.get("scheme"))) > 1:
        raise InputError("search ranks pipelines under one --scheme. Choose one.")
    chosen_recipes(options, _grids(grid, []))  # refuses a bad grid before the table is read
    with limit_threads(options.get("threads")), resume_file(cache, out) as resume:
        study = model_study(load_model_table(table, metadata, options), options)
        recipes = chosen_recipes(options, _grids(grid, levels_of(study.dataset)))
        if len(recipes) < 2:
            raise InputError(
                "There is only one pipeline to search. Give --grid midx, a grid file, or lists "
                "such as --model forest,lasso --select none,wilcoxon."
            )
        inputs = Inputs.of(study, recipes, options)
        schemes = plan_schemes(inputs, recipes, options)
        with open_runner(inputs, options.get("scheduler"), resume) as runner:
            settings = {"table": table, "metadata": metadata, "grid": grid, "race": race} | options
            # A lasting cache holds plain scores, which a grid of any size can then reuse.
            importance = len(recipes) <= _FEW_PIPELINES and not cache
            result = _search(runner, study, recipes, schemes, settings, importance=importance)
        return save(result, out, options)


def _grids(grid: Mapping[str, Any] | Path | str | None, levels: list[str]) -> list[Any]:
    if grid is None or isinstance(grid, Mapping):
        return [grid or {}]
    named = named_grids(levels)
    if str(grid).casefold() in named:
        return named[str(grid).casefold()]
    if not Path(grid).is_file():
        raise InputError(
            f"--grid {grid} is no file, and none of {listing(named)}.{suggestion(str(grid), named)}"
        )
    return [read_pipeline_file(grid)]


def _search(
    runner: Runner,
    study: Study,
    recipes: list[Recipe],
    schemes: Schemes,
    settings: Mapping[str, Any],
    *,
    importance: bool,
) -> Result:
    inputs, baseline = runner.inputs, baseline_recipe(recipes)
    race, splits = settings["race"], all_splits(schemes)
    found = run_search(
        runner, recipes, splits, race=race, protected=[baseline], importance=importance
    )
    if not found.finished:
        raise InputError(f"Every pipeline failed. {recipes[0]} {found.stopped[recipes[0]]}")
    work = {"pipelines": len(recipes), "fitted": runner.fitted, "resumed": runner.resumed}
    shown = [r for r in dict.fromkeys([found.winner, baseline]) if r in found.finished]
    fits = found.fits if importance else {}
    rest = [split for split in splits if (found.winner, split) not in fits]
    fits = fits | runner.run(shown, rest, importance=True)
    tables, record = assess(inputs, shown, schemes, fits, against=shown[-1])
    ranking = ranking_table(inputs, recipes, found)
    headline = headline_table(inputs, found, tables["metrics"])
    tables |= {"ranking": ranking, "headline": headline}
    if len(effects := options_table(ranking, recipes, inputs.target.sign)):
        tables["options"] = effects
    record["summary"] = wording.search_verdict(headline, inputs.target, len(recipes))
    record["methods"] += wording.search_methods(len(recipes), race, len(shown))
    record["notes"] += _notes(ranking, work["resumed"])
    level = found.winner.level or settings.get("level")
    return build_result(
        "search", study, tables, settings=settings, work=work, baseline=str(baseline), **record,
        files={WINNER_FILE: pipeline_text(replace(found.winner, level=level))},
    )  # fmt: skip


def _notes(ranking: pd.DataFrame, resumed: int) -> list[Note]:
    notes = [Note(f"Reused {counted(resumed, 'fit')} of an earlier run.")] if resumed else []
    failures = ranking.loc[ranking["status"].str.startswith("failed"), "status"].value_counts()
    return notes + [
        Note(f"{counted(count, 'pipeline')} {reason.rstrip('.')}.", warning=True)
        for reason, count in failures.head(5).items()
    ]
