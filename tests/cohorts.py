"""A small simulated study that many tests share."""

import numpy as np

from crossbiome.cohorts.pooling import Pooling
from crossbiome.cohorts.splitting import ByCohort
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.correlate.pairs import correlation_rows
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.models.pipeline.grid import expand
from crossbiome.options.models import ModelOptions
from crossbiome.options.studies import PoolingOptions
from crossbiome.simulate.cohorts import simulate_cohorts

DESIGN = {"outcome": "diagnosis", "case": "case", "control": "control", "cohort": "study"}
ARGUMENTS = [part for name, value in DESIGN.items() for part in (f"--{name}", value)]
QUICK = "forest:30"


def small_study(seed=0, sizes=(40, 36, 30), effect=3.0):
    """Counts, and a sheet with a column for every kind of outcome."""
    counts, sheet, _ = simulate_cohorts(sizes, features=60, effect=effect, seed=seed)
    random = np.random.default_rng(seed)
    case = (sheet["diagnosis"] == "case").to_numpy()
    sheet = sheet.assign(
        severity=np.round(3 * case + random.normal(size=len(sheet)), 3),
        group=np.where(case, "ill", random.choice(["well", "fit"], len(sheet))),
        days=np.ceil(random.exponential(np.where(case, 100, 600))),
        died=(random.random(len(sheet)) < 0.8).astype(int),
        sex=random.choice(["f", "m"], len(sheet)),
    )
    return counts, sheet


def inputs_for(counts, sheet, grid, **options):
    recipes = expand({"model": QUICK} | grid)
    declared = ModelOptions(counts, sheet, **DESIGN | options)
    return ModelInputs.of(load_study(declared), recipes, declared), recipes


def write_study(folder, counts, sheet):
    paths = folder / "counts.tsv", folder / "sheet.tsv"
    for frame, path in zip((counts, sheet), paths, strict=True):
        frame.to_csv(path, sep="\t")
    return paths


def mean_of(result, metric="auc", **where):
    rows = result.metrics.query("test == 'mean' and metric == @metric")
    for name, value in where.items():
        rows = rows[rows[name] == value]
    (value,) = rows["value"]
    return value


def pool_correlations(cohorts, **options):
    """The pooled rows of `correlate`, for a list of independent cohorts' `Correlations`."""
    named = dict(enumerate(cohorts))
    return correlation_rows(ByCohort(named, named), Pooling(PoolingOptions(**options)))["pooled"]
