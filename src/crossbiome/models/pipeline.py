"""Fitting a recipe's steps in turn, and scoring with them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags

from crossbiome.data.errors import InputError
from crossbiome.data.units import dense
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.part import Part
from crossbiome.models.recipe import Choice
from crossbiome.preprocess.step import Sees, sees_of


class NothingSelected(InputError):
    """A step kept no feature. In an evaluation that is a finding; no model can be saved."""


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Fitted steps. ``columns`` are the input columns that reach the first of them."""

    columns: np.ndarray
    steps: tuple[tuple[Choice, Any], ...] = ()

    def transform(self, part: Part, *, adapt: bool = True) -> Part:
        """What the learner sees of these samples. Only steps that declare it ``adapt`` to them."""
        part = part.keep(self.columns)
        for choice, step in self.steps:
            if choice.stage != "model":
                if adapt and sees_of(step) is Sees.FEATURES:
                    step = _call(step, step.adapt, part)
                part = _apply(step, part)
        return part

    def score(self, part: Part, *, adapt: bool = True) -> np.ndarray:
        """Each sample's probability of being a case."""
        learner = self.steps[-1][1]
        return _call(learner, learner.predict_proba, self.transform(part, adapt=adapt))[:, 1]

    @property
    def used(self) -> np.ndarray:
        """The input columns that reach the learner."""
        columns = self.columns
        for _, step in self.steps:
            if hasattr(step, "get_support"):
                columns = columns[step.get_support()]
        return columns


class Fitter:
    """Fits recipes on one training part. What one shares with the last is not fitted again."""

    def __init__(self, part: Part, seed: int) -> None:
        # A feature that training never saw must not count among a forest's candidates.
        seen = np.flatnonzero((part.X != 0).sum(axis=0))
        self._seed = seed
        self._chain = [(Pipeline(seen), part.keep(seen))]

    def fit(self, choices: Sequence[Choice]) -> tuple[Pipeline, Part]:
        """The fitted steps, and the training part as they leave it."""
        for depth, choice in enumerate(choices, 1):
            if depth == len(self._chain) or self._chain[depth][0].steps[-1][0] != choice:
                del self._chain[depth:]
                self._chain.append(self._extend(*self._chain[-1], choice))
        return self._chain[len(choices)]

    def _extend(self, pipeline: Pipeline, part: Part, choice: Choice) -> tuple[Pipeline, Part]:
        if not part.X.shape[1]:
            last = pipeline.steps[-1][0] if pipeline.steps else "the training data"
            raise NothingSelected(f"{last} left no feature")
        step = choice.build()
        if "random_state" in step.get_params() and "random_state" not in choice.parameters:
            # The same in every split, so that `train` gives the model that `evaluate` scored.
            step.set_params(random_state=derive_seed(self._seed, choice.stage))
        try:
            if hasattr(step, "resample"):
                X, _, origins = step.resample(part.X, part.y)
                part = replace(part.take(origins), X=X)
            else:
                _call(step, step.fit, part)
                part = part if choice.stage == "model" else _apply(step, part)
        except InputError:
            raise
        except ValueError as error:  # how scikit-learn's checks refuse a parameter or a table
            raise InputError(f"{choice}: {error}") from error
        return replace(pipeline, steps=(*pipeline.steps, (choice, step))), part


def importances(pipeline: Pipeline, transformed: Part) -> np.ndarray:
    """A share for each of ``pipeline.used``, from the training part as the learner saw it.

    For a learner with no measure of its own, it is how far each feature's AUC lies from 0.5.
    """
    amounts = getattr(pipeline.steps[-1][1], "feature_importances_", None)
    if amounts is None:
        amounts = np.abs(rank_shift(transformed))
    return amounts / (amounts.sum() or 1)


def rank_shift(part: Part) -> np.ndarray:
    """Each feature's AUC minus 0.5: positive where it is higher in cases."""
    width = max(1, (1 << 20) // part.X.shape[0])
    shifts = []
    for first in range(0, part.X.shape[1], width):
        ranks = rankdata(dense(part.X[:, first : first + width]), axis=0)
        shifts.append(ranks[part.y == 1].mean(axis=0) - ranks[part.y == 0].mean(axis=0))
    return np.concatenate(shifts) / part.X.shape[0]


def _apply(step: Any, part: Part) -> Part:
    if isinstance(step, SelectorMixin):
        return part.keep(step.get_support(indices=True))
    if not hasattr(step, "transform"):
        return part
    return replace(part, X=_call(step, step.transform, part))


def _call(step: Any, method: Callable[..., Any], part: Part) -> Any:
    """Call a step's method with ``X`` and the facts that its signature names."""
    wanted = inspect.signature(method).parameters
    facts = {name: value for name, value in vars(part).items() if name in wanted and name != "X"}
    return method(part.X if get_tags(step).input_tags.sparse else dense(part.X), **facts)
