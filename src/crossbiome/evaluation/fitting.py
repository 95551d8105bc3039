"""The tasks of the runner: fit on training rows, and score held-out ones. They run anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossbiome.errors import InputError
from crossbiome.evaluation.inputs import Inputs
from crossbiome.models.pipeline.ensemble import Trainer
from crossbiome.models.pipeline.fitted import Fitter, NothingSelected
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.preprocess.step import Sees


@dataclass(frozen=True, eq=False)
class Job:
    """A recipe to fit, and the groups of held-out rows to score with it, each by itself."""

    recipe: Recipe
    tests: tuple[np.ndarray, ...] = ()
    wants_importance: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """Jobs, by cache key, that start from the same training rows and columns (None: all)."""

    level: str | None
    train: np.ndarray
    columns: np.ndarray | None
    jobs: dict[str, Job]


def pick_columns(inputs: Inputs, task: Task) -> dict[str, dict[str, Any]]:
    """For recipes of filters and selectors alone: the columns that each keeps."""
    training, columns, _ = _training(inputs, task)
    fitter = Fitter(training, inputs.seed)
    return _each_job(
        task, lambda job: {"columns": columns[fitter.fit(job.recipe.choices)[0].used].tolist()}
    )


def _training(inputs: Inputs, task: Task) -> tuple[Part, np.ndarray, np.ndarray | None]:
    training, fill = inputs.training(task.level, task.train)
    columns = np.arange(training.X.shape[1]) if task.columns is None else task.columns
    return training.keep(columns), columns, fill


def fit_and_score(inputs: Inputs, task: Task) -> dict[str, dict[str, Any]]:
    """For whole recipes: their scores.

    Held-out features reach a fit, and held-out labels a score, only where the recipe says so.
    """
    whole = inputs.parts[task.level]
    training, columns, fill = _training(inputs, task)
    trainers: dict[int | None, Trainer] = {}

    def score(job: Job) -> dict[str, Any]:
        scores, recipe = [], job.recipe
        for number, rows in enumerate(job.tests):
            test = whole.held_out(rows).filled(fill).keep(columns)
            if number == 0 or recipe.follows_test:
                slot, reference = (number, test) if recipe.follows_test else (None, None)
                if slot not in trainers:
                    trainers[slot] = Trainer(training, inputs.target, inputs.seed, reference)
                ensemble, shares = trainers[slot].fit(recipe, importance=job.wants_importance)
            labels = whole.y[rows] if recipe.sees is Sees.LABELS else None
            scores.append(ensemble.score(test, labels, inputs.seed))
        if not all(np.isfinite(values).all() for values in scores):
            raise InputError("the learner gave scores that are no numbers")
        answer = {"scores": [values.tolist() for values in scores], "features": len(ensemble.used)}
        if job.wants_importance:
            answer["used"] = columns[ensemble.used].tolist()
            answer["importance"] = shares[ensemble.used].tolist()
        return answer

    return _each_job(task, score)


def _each_job(task: Task, work: Callable[[Job], dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """One failing recipe is an answer with a reason. Neighbours in order share the most steps."""
    answers = {}
    for key, job in sorted(task.jobs.items(), key=lambda item: item[1].recipe.choices):
        try:
            answers[key] = work(job)
        except NothingSelected:
            answers[key] = {"columns": []}
        except InputError as error:
            answers[key] = {"failure": str(error)}
        except (ArithmeticError, ValueError, RuntimeError) as error:
            answers[key] = {"failure": f"{type(error).__name__}: {error}"}
    return answers
