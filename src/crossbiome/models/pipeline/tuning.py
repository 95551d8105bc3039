"""Bayesian tuning of a recipe's learner, nested inside the training part."""

import json
from dataclasses import replace

import numpy as np

from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.models.pipeline.fitted import Fitter, NothingSelected
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.recipe import Choice, Recipe
from crossbiome.validation.holdout import tuning_splits
from crossbiome.validation.splits import Splitter
from crossbiome.validation.targets import Target

_RANDOM_TRIALS = 5


def tuned_choices(recipe: Recipe, outer: Fitter, target: Target) -> tuple[Choice, ...]:
    """The recipe's choices, with the learner's parameters that did best in inner folds.

    The steps before the learner are fitted anew in each inner fold. Parameters that the recipe
    sets are kept, and the untuned learner competes too.
    """
    if not recipe.tune:
        return recipe.choices
    import optuna

    *steps, learner = recipe.choices
    training, seed, folds = outer.part, outer.seed, []
    splitter = Splitter(target, training.y, training.cohort, training.subject, seed=seed)
    for split in tuning_splits(splitter):
        test = training.held_out(split.test)
        try:
            fitter = Fitter(training.take(split.train), seed, outer.columns, test)
            pipeline, transformed = fitter.fit(steps)
        except NothingSelected:
            continue
        if transformed.X.shape[1]:
            folds.append((transformed, pipeline.transform(test), training.y[split.test]))
    if not folds:
        return recipe.choices

    def inner_merit(candidate: Choice) -> float:
        def merit(fold: tuple[Part, Part, np.ndarray]) -> float:
            train, test, y = fold
            return target.merit(y, Fitter(train, seed).fit([candidate])[0].score(test, target))

        return float(np.mean(thread_map(merit, folds)))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(
        seed=derive_seed(seed, "tuning"), n_startup_trials=_RANDOM_TRIALS
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried = {learner: inner_merit(learner)}
    for _ in range(recipe.tune):
        trial = study.ask()
        values = learner.declares("search_space")(trial) | learner.parameters
        settings = tuple(f"{name}={json.dumps(value)}" for name, value in values.items())
        candidate = replace(learner, settings=settings)
        if candidate not in tried:
            tried[candidate] = inner_merit(candidate)
        study.tell(trial, tried[candidate])
    return (*steps, max(tried, key=tried.__getitem__))
