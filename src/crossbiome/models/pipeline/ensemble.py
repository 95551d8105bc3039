"""Tuned pipelines of all cohorts, single cohorts or blocks, and the combining of their scores."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crossbiome.errors import InputError, choose
from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.models.pipeline import integration
from crossbiome.models.pipeline.fitted import Fitter, NothingSelected, Pipeline, importances
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.recipe import Choice, Recipe
from crossbiome.stats.ensemble_weights import TRAINING_METHODS, training_weights, validated_scores
from crossbiome.stats.rank_aggregation import aggregate_ranks
from crossbiome.validation.splits import Splitter, tuning_splits
from crossbiome.validation.targets import FEWEST_TO_TRAIN, Target

_RANDOM_TRIALS = 5
_FEWEST_TO_RANK = 6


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


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A merged model is an ensemble of one. ``method`` is an `integration.weighing`."""

    members: Sequence[Pipeline]
    weights: np.ndarray
    method: str
    target: Target

    @property
    def used(self) -> np.ndarray:
        """The input columns that reach any learner."""
        return np.unique(np.concatenate([member.used for member in self.members]))

    def score(self, part: Part, labels: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
        """``labels`` are given only to a method that declares that it sees them."""
        each = np.stack([member.score(part, self.target) for member in self.members], axis=-1)
        if self.method not in (*integration.BY_RANK, *integration.FROM_LABELS):
            return (each * self.weights).sum(axis=-1)
        scores = np.empty(len(each))
        for cohort in set(part.cohort):
            in_cohort = part.cohort == cohort
            known = None if labels is None else labels[in_cohort]
            scores[in_cohort] = self._within_cohort(
                each[in_cohort], part.take(in_cohort), known, seed
            )
        return scores

    def _within_cohort(
        self, each: np.ndarray, part: Part, labels: np.ndarray | None, seed: int
    ) -> np.ndarray:
        if labels is not None:
            kind = self.target.outcome.kind
            return validated_scores(self.method, each, labels, part.subject, kind, seed)
        if len(each) < _FEWEST_TO_RANK:
            raise InputError(
                f"{self.method} ranks a cohort's samples against each other, so it needs at least "
                f"{_FEWEST_TO_RANK} at a time. Use avg for fewer"
            )
        return aggregate_ranks(each, self.method.removeprefix("rank-"), seed)


@dataclass(frozen=True, eq=False)
class _Member:
    pipeline: Pipeline
    transformed: Part
    rows: np.ndarray


class Trainer:
    """Fits recipes on one training part. Those that differ only in integration share members.

    ``reference`` holds the unlabelled test samples, for recipes that correct towards them.
    """

    def __init__(
        self, part: Part, target: Target, seed: int, reference: Part | None = None
    ) -> None:
        self._part, self._target, self._seed, self._reference = part, target, seed, reference
        self._fitters: dict[tuple[str, str], tuple[np.ndarray, Fitter]] = {}
        self._tuned: dict[tuple[tuple[str, str], Recipe], tuple[Choice, ...]] = {}

    def fit(self, recipe: Recipe, *, importance: bool) -> tuple[Ensemble, np.ndarray]:
        """The model and, if wanted, each input column's share of its importance."""
        members, empty = [], None
        for name in self._member_names(recipe.integrate):
            try:
                members.append(self._member(name, replace(recipe, integrate=integration.MERGE)))
            except NothingSelected as error:
                empty = error
        if empty is not None and not members:
            raise empty
        method = integration.weighing(recipe.integrate, self._target.outcome.kind)
        weights = self._weights(method, members)
        shares = np.zeros(self._part.X.shape[1])
        for weight, member in zip(weights, members, strict=True) if importance else ():
            shares[member.pipeline.used] += weight * importances(
                member.pipeline, member.transformed
            )
        pipelines = [member.pipeline for member in members]
        return Ensemble(pipelines, weights, method, self._target), shares

    def _member_names(self, method: str) -> list[tuple[str, str]]:
        part = self._part
        if method == integration.MERGE:
            return [("all", "")]
        if integration.by_block(method):
            blocks = sorted(set(part.blocks) - {""})
            if len(blocks) < 2:
                raise InputError(f"{method} needs several blocks of features; see --manifest")
            if method not in integration.STACKS:
                blocks = [choose(method.removeprefix(integration.BLOCK), blocks, "block")]
            return [("block", name) for name in blocks]
        usable = [
            name
            for name in sorted(set(part.cohort))
            for in_cohort in [part.cohort == name]
            if not self._target.lacks(part.y[in_cohort], part.subject[in_cohort], FEWEST_TO_TRAIN)
        ]
        if not usable:
            raise InputError(
                f"{method} trains on each cohort alone, and none has enough samples of each class"
            )
        return [("cohort", name) for name in usable]

    def _member(self, name: tuple[str, str], recipe: Recipe) -> _Member:
        part, (division, value) = self._part, name
        if name not in self._fitters:
            rows, columns = np.arange(part.X.shape[0]), np.arange(part.X.shape[1])
            if division == "cohort":
                rows = np.flatnonzero(part.cohort == value)
            elif division == "block":
                columns = np.flatnonzero(part.blocks == value)
            training = part.take(rows) if division == "cohort" else part
            self._fitters[name] = rows, Fitter(training, self._seed, columns, self._reference)
        rows, fitter = self._fitters[name]
        if (name, recipe) not in self._tuned:
            self._tuned[name, recipe] = tuned_choices(recipe, fitter, self._target)
        return _Member(*fitter.fit(self._tuned[name, recipe]), rows)

    def _weights(self, method: str, members: list[_Member]) -> np.ndarray:
        if method == "avg" or method not in TRAINING_METHODS or len(members) == 1:
            return np.full(len(members), 1 / len(members))
        sizes = np.array([len(member.rows) for member in members])
        if method == "n-avg":
            return sizes / sizes.sum()
        part, owner = self._part, np.full(self._part.X.shape[0], -1)
        for number, member in enumerate(members):
            owner[member.rows] = number
        unlabelled = replace(part, y=None)
        each = np.column_stack([m.pipeline.score(unlabelled, self._target) for m in members])
        return training_weights(method, each, part.y, owner, self._target.outcome.kind)
