"""Clinical variables and a microbiome score, joined in one additive model.

Among hundreds of taxa a learner would seldom pick the few clinical columns, however telling they
are. So they meet the microbiome only as its score, which is one column like theirs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from crossbiome.models.saved.decision import log_odds
from crossbiome.validation.targets import Target

_KNOTS = (0.01, 0.25, 0.5, 0.75, 0.99)
_BEND = 0.4  # bends enter on a smaller scale, so the penalty prefers a straight line


@dataclass(frozen=True, eq=False)
class Predictors:
    """``intercept + linked(score) @ slopes + sum of effects``, in log odds for classes.

    Attributes
    ----------
    knots, heights
        For each coded column, the corners of its effect: a broken line, level beyond its ends, with
        mean 0 in training. A missing value has effect 0. ``heights`` are knots x outputs.
    """

    knots: list[np.ndarray]
    heights: list[np.ndarray]
    slopes: np.ndarray
    intercept: np.ndarray

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        scores: np.ndarray | None,
        y: np.ndarray,
        cohort: np.ndarray,
        target: Target,
    ) -> Predictors:
        """``scores`` come from models that did not train on these rows; None leaves them out."""
        knots = [_knots(column) for column in values.T]
        shapes = [_shapes(column, own) for column, own in zip(values.T, knots, strict=True)]
        bases = [_along(*line) for line in zip(values.T, knots, shapes, strict=True)]
        linked = np.empty((len(y), 0)) if scores is None else _linked(scores, target)
        centre, spread = linked.mean(axis=0), linked.std(axis=0) + 1e-9
        weights, intercept = _regress(
            np.hstack([(linked - centre) / spread, *bases]), y, cohort, target
        )
        own, *rest = np.split(weights, np.cumsum([len(centre), *(b.shape[1] for b in bases)])[:-1])
        if own.shape == (1, 1) and own < 0:  # held-out noise; a score is never read backwards
            return cls.of(values, None, y, cohort, target)
        slopes = own / spread[:, None]
        heights = [shape @ part for shape, part in zip(shapes, rest, strict=True)]
        return cls(knots, heights, slopes, intercept - centre @ slopes)

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Samples x coded columns x outputs."""
        lines = zip(values.T, self.knots, self.heights, strict=True)
        return np.stack([_along(*line) for line in lines], axis=1)

    def of_microbiome(self, scores: np.ndarray, target: Target) -> np.ndarray:
        """Samples x outputs: all but the effects."""
        linked = _linked(scores, target)[:, : len(self.slopes), None]
        return self.intercept + (linked * self.slopes).sum(axis=1)

    def score(self, values: np.ndarray, scores: np.ndarray, target: Target) -> np.ndarray:
        total = self.of_microbiome(scores, target) + self.effects(values).sum(axis=1)
        if target.outcome.classes:
            return softmax(total, axis=1)
        return expit(total[:, 0]) if target.outcome.has_classes else total[:, 0]


def _linked(scores: np.ndarray, target: Target) -> np.ndarray:
    return (log_odds(scores) if target.outcome.has_classes else scores).reshape(len(scores), -1)


def _knots(column: np.ndarray) -> np.ndarray:
    known = column[~np.isnan(column)]
    knots = np.unique(np.quantile(known, _KNOTS, method="nearest")) if len(known) else np.zeros(1)
    return np.unique([known.min(), known.max()]) if len(knots) < 2 and len(known) else knots


def _shapes(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Knots x basis functions, centred: a straight line, and a bend at each inner knot."""
    if len(knots) < 2:
        return np.zeros((1, 1))
    known = column[~np.isnan(column)].clip(knots[0], knots[-1])
    shapes = np.column_stack([knots, _BEND * np.abs(knots[:, None] - knots[1:-1])]) / known.std()
    return shapes - _along(known, knots, shapes).mean(axis=0)


def _along(column: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.column_stack([np.interp(column, knots, own) for own in heights.T]))


def _regress(
    design: np.ndarray, y: np.ndarray, cohort: np.ndarray, target: Target
) -> tuple[np.ndarray, np.ndarray]:
    """Columns x outputs weights, and the intercepts of an average cohort.

    Each cohort has an intercept of its own, so that its share of cases teaches nothing.
    """
    from sklearn.linear_model import LogisticRegression, Ridge

    from crossbiome.models.coxboost import CoxBoost

    outcome, width = target.outcome, design.shape[1]
    if outcome.kind == "survival":
        return CoxBoost(300).fit(design, y, cohort=cohort).coef_[:, None], np.zeros(1)
    member = 3.0 * (cohort[:, None] == np.unique(cohort))
    design = np.hstack([design, member - member.mean(axis=0)])
    if outcome.kind == "numeric":
        line = Ridge().fit(design, y)
        return line.coef_[:width, None], np.array([line.intercept_])
    line = LogisticRegression(solver="newton-cholesky").fit(design, y)
    if outcome.kind == "binary":
        return line.coef_.T[:width], line.intercept_
    # A class that these rows lack gets no probability. Of two, scikit-learn gives only the second.
    weights, intercept = (
        np.zeros((width, len(outcome.classes))),
        np.full(len(outcome.classes), -50.0),
    )
    present = line.classes_.astype(int)
    intercept[present], given = 0, present[-len(line.coef_) :]
    weights[:, given], intercept[given] = line.coef_.T[:width], line.intercept_
    return weights, intercept
