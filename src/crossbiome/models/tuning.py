"""Bayesian tuning of a recipe's learner, nested inside the training part."""

import json
from dataclasses import replace

import numpy as np

from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.models.part import Part
from crossbiome.models.pipeline import Fitter, NothingSelected
from crossbiome.models.recipe import Choice, Recipe
from crossbiome.validation.metrics import metric_values
from crossbiome.validation.splits import Split, Splitter

_FOLDS = 5
_FEWEST_COHORTS = 3
_RANDOM_TRIALS = 5


def tuned_choices(recipe: Recipe, training: Part, seed: int) -> tuple[Choice, ...]:
    """The recipe's choices, with the learner's parameters that gave the best inner AUC.

    The steps before the learner are fitted anew in each inner fold. Parameters that the recipe
    sets are kept, and the untuned learner competes too.
    """
    if not recipe.tune:
        return recipe.choices
    import optuna

    *steps, learner = recipe.choices
    folds = []
    for split in inner_splits(training, seed):
        fitter = Fitter(training.take(split.train), seed)
        try:
            pipeline, transformed = fitter.fit(steps)
        except NothingSelected:
            continue
        if transformed.X.shape[1]:
            test = pipeline.transform(training.held_out(split.test))
            folds.append((transformed, test, training.take(split.test).y))
    if not folds:
        return recipe.choices

    def inner_auc(candidate: Choice) -> float:
        def auc(fold: tuple[Part, Part, np.ndarray]) -> float:
            train, test, y = fold
            return metric_values(y, Fitter(train, seed).fit([candidate])[0].score(test))["auc"]

        return float(np.mean(thread_map(auc, folds)))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(
        seed=derive_seed(seed, "tuning"), n_startup_trials=_RANDOM_TRIALS
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried = {learner: inner_auc(learner)}
    for _ in range(recipe.tune):
        trial = study.ask()
        values = learner.declares("search_space")(trial) | learner.parameters
        settings = tuple(f"{name}={json.dumps(value)}" for name, value in values.items())
        candidate = replace(learner, settings=settings)
        if candidate not in tried:
            tried[candidate] = inner_auc(candidate)
        study.tell(trial, tried[candidate])
    return (*steps, max(tried, key=tried.__getitem__))


def inner_splits(training: Part, seed: int) -> list[Split]:
    """One cohort left out at a time if three or more can be scored, and otherwise k-fold."""
    y, cohort, subject = training.y, training.cohort, training.subject
    assert y is not None and cohort is not None and subject is not None
    splitter = Splitter(y, cohort, subject, _FOLDS, seed=derive_seed(seed, "inner"))

    def usable(scheme: str) -> list[Split]:
        splits = splitter.splits(scheme)
        return [s for s in splits if len(set(y[s.train])) == len(set(y[s.test])) == 2]

    by_cohort = usable("lodo")
    return by_cohort if len(by_cohort) >= _FEWEST_COHORTS else usable("cv")
