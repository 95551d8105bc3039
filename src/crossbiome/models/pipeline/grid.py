"""Pipeline files, presets and grids. A grid is a pipeline with several choices for some stages."""

import itertools
import json
import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crossbiome.data.levels import check_level
from crossbiome.errors import InputError, choose
from crossbiome.models.pipeline.integration import MERGE, check_method
from crossbiome.models.pipeline.recipe import Choice, Recipe
from crossbiome.models.pipeline.registry import STAGES

MOST_PIPELINES = 100_000
_KEYS = ("level", *STAGES, "integrate", "tune")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


def _xgboost(filter_: str, select: str, normalise: str) -> dict[str, Any]:
    return {"filter": filter_, "select": select, "normalise": normalise, "model": "xgboost"}


# What Sun et al. recommend (MiDx).
PRESETS = {
    "wgs-crc": _xgboost("abundance:0.5%", "wilcoxon:0.05", "log.unit"),
    "wgs-adenoma": _xgboost("abundance:0.01%", "wilcoxon:0.5", "rank.unit"),
    "16s-crc": _xgboost("abundance:0.05%", "all", "std"),
    "16s-adenoma": _xgboost("abundance:0.05%", "wilcoxon:0.5", "std"),
}


def _midx(q: float) -> dict[str, Any]:
    tests = ("wilcoxon", "ttest", "lefse-microeco", "maaslin2", "ancombc2", "metagenomeseq")
    return {
        "filter": [f"abundance:{cutoff}%" for cutoff in (0.005, 0.01, 0.05, 0.5)]
        + ["variance:0.001%", "variance:0.01%"],
        "select": ["all"]
        + [f"{test}:{q}" + (":scale=none" if test == "maaslin2" else "") for test in tests],
        "normalise": ["none", "rank.unit", "log.clr", "log.std", "log.unit", "std"],
        "model": ["forest", "xgboost", "mlp", "knn", "lasso", "svm"],
    }


_SCREENED_FILTERS = [
    "none",
    *(f"abundance:{cutoff}%" for cutoff in (0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1)),
    *(f"prevalence:{cutoff}%" for cutoff in (10, 20, 30)),
    *(f"variance:{cutoff}%" for cutoff in (0.0001, 0.001, 0.01, 0.1)),
]


def named_grids(levels: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """The paper's grids, for a table that offers these taxonomic levels. Each is a union."""
    screened: list[Any] = [level for level in levels if level != "phylum"] or [None]
    forest = {"filter": _SCREENED_FILTERS, "correct": "none", "model": "forest"}
    corrected = forest | {"filter": "none", "correct": ["limma", "combat", "mmuphin"]}
    return {
        "midx": [_midx(0.05)],
        "midx-adenoma": [_midx(0.5)],
        "midx-screen": [forest | {"level": screened}, corrected | {"level": screened[-1:]}],
    }


def read_pipeline_file(path: Path | str) -> dict[str, Any]:
    """The choices in a TOML file."""
    try:
        contents = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        stages = {choose(key, _KEYS, "key"): value for key, value in contents.items()}
        expand(stages)
    except OSError as error:
        raise InputError(f"Cannot read the pipeline file {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except ValueError as error:
        raise InputError(
            f'{path} is no UTF-8 TOML file: {error}. Its lines look like model = "forest".'
        ) from error
    return stages


def pipeline_text(recipe: Recipe) -> str:
    """The pipeline file of a recipe."""
    entries = recipe.options | ({"tune": recipe.tune} if recipe.tune else {})
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in entries.items())


def expand(grid: Mapping[str, Any]) -> list[Recipe]:
    """Every combination of a grid's choices. The learner is "default" unless one is named."""
    grid = {"model": "default"} | {key: value for key, value in grid.items() if value is not None}
    levels = [check_level(level) if level else None for level in _entries(grid.get("level", ""))]
    stages = [
        [Choice.parse(stage, text) for text in _entries(grid[stage])]
        for stage in STAGES
        if stage in grid
    ]
    methods = [check_method(text) for text in _entries(grid.get("integrate", MERGE))]
    if (size := len(levels) * len(methods) * math.prod(map(len, stages))) > MOST_PIPELINES:
        raise InputError(
            f"The grid has {size:,} pipelines, and the limit is {MOST_PIPELINES:,}. Search one "
            "stage at a time."
        )
    tune: Any = grid.get("tune", 0)
    combinations = itertools.product(levels, itertools.product(*stages), methods)
    recipes = (Recipe(choices, level, tune, method) for level, choices, method in combinations)
    return list(dict.fromkeys(recipes))


def _entries(value: Any) -> list[str]:
    items = (value or [""]) if isinstance(value, list | tuple) else [value]
    return [
        part.strip() for item in items for part in _COMMA_OUTSIDE_BRACKETS.split(str(item or ""))
    ]


def chosen_recipes(
    options: Mapping[str, Any], grids: Sequence[Mapping[str, Any]] = ({},)
) -> list[Recipe]:
    """The recipes that a command's options describe.

    Options for single stages override ``--pipeline``, which overrides ``--preset`` and ``grids``.
    """
    given: dict[str, Any] = {}
    if options.get("preset"):
        given |= PRESETS[choose(options["preset"], PRESETS, "--preset")]
    if options.get("pipeline"):
        given |= read_pipeline_file(options["pipeline"])
    given |= {key: options[key] for key in _KEYS[1:] if options.get(key) is not None}
    if options.get("level"):  # the table was read at that level
        given.pop("level", None)
    return list(dict.fromkeys(recipe for grid in grids for recipe in expand({**grid, **given})))
