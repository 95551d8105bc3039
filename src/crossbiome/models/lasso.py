"""The lasso: L1-penalised logistic regression that chooses its own penalty."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state

from crossbiome.data.units import Matrix, dense
from crossbiome.models.binary import BinaryClassifier, shares
from crossbiome.preprocess.checks import check_number
from crossbiome.stats.logistic_lasso import LogisticLasso

_FOLDS = 5
_FEWEST_COHORTS = 3
# Penalties, as shares of the smallest one that leaves the model empty.
_PATH = np.geomspace(0.8, 0.005, 24)
_PATIENCE = 3
_UNVALIDATED_SHARE = 0.3


class LassoClassifier(BinaryClassifier):
    """Minimises ``C * sum(log loss) + sum(|coef|)``, with an unpenalised intercept.

    The penalty treats all features alike, so they should be on one scale.

    Parameters
    ----------
    C
        Inverse strength of the penalty. By default `fit` takes the value with the lowest log loss
        in cross-validation, which holds out whole cohorts if there are at least three, and never
        splits a subject. It then averages the folds' models, which predicts better than a refit.
    tol
        How far a gradient may be from optimality, as a share of the penalty.
    random_state
        Seed of the folds.

    Attributes
    ----------
    C_
        The value used.
    feature_importances_
        Each feature's share of ``|coef| * standard deviation``.
    """

    default_normaliser = "log.std"

    def __init__(
        self, C: float | None = None, *, tol: float = 0.01, random_state: int | None = 0
    ) -> None:
        self.C = C
        self.tol = tol
        self.random_state = random_state

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        return {"C": trial.suggest_float("C", 1e-4, 1e2, log=True)}

    def fit(self, X: Any, y: Any, cohort: Any = None, subject: Any = None) -> Self:
        check_number(self, "tol")
        if self.C is not None:
            check_number(self, "C")
        X, case = self._training_data(X, y)
        check_consistent_length(case, cohort, subject)
        X, samples = dense(X), len(case)
        means = X.mean(axis=0)
        columns = np.empty(X.shape[::-1], np.float32)
        np.subtract(X, means, out=columns.T, casting="same_kind")

        whole = LogisticLasso(columns, case, np.full(samples, 1 / samples))
        if self.C is None:
            fold = _folds(case, cohort, subject, check_random_state(self.random_state))
            penalty, intercept, coef = _cross_validate(whole, fold, self.tol)
        else:
            penalty = 1 / (self.C * samples)
            whole.solve(penalty, self.tol)
            intercept, coef = whole.intercept, whole.coef

        self.C_ = 1 / (penalty * samples)
        self.coef_, self.intercept_ = coef[None, :], np.array([intercept - means @ coef])
        self.feature_importances_ = shares(np.abs(coef) * np.sqrt(np.vecdot(columns, columns)))
        return self

    def _log_odds(self, X: Matrix) -> np.ndarray:
        return np.vecdot(dense(X), self.coef_[0]) + self.intercept_[0]


def _folds(case: np.ndarray, cohort: Any, subject: Any, rng: np.random.RandomState) -> np.ndarray:
    """Each sample's fold. A subject goes where its first sample does."""
    subject = np.arange(len(case)) if subject is None else np.asarray(subject)
    _, first, person = np.unique(subject, return_index=True, return_inverse=True)
    if cohort is not None:
        _, study, sizes = np.unique(
            np.asarray(cohort, dtype=str), return_inverse=True, return_counts=True
        )
        if len(sizes) >= _FEWEST_COHORTS:
            return _deal(np.argsort(-sizes, kind="stable"))[study[first]][person]
    return _deal(np.lexsort((rng.permutation(len(first)), case[first])))[person]


def _deal(order: np.ndarray) -> np.ndarray:
    """The fold of each item, when they are dealt out like cards in this order."""
    return np.argsort(order) % _FOLDS


def _cross_validate(
    whole: LogisticLasso, fold: np.ndarray, tolerance: float
) -> tuple[float, float, np.ndarray]:
    """The best penalty, and the folds' mean intercept and coefficients at it.

    The path is followed until the held-out loss has stopped falling.
    """
    parts = [
        LogisticLasso(whole.columns, whole.case, training / training.sum())
        for training in (fold != held_out for held_out in np.unique(fold))
        if len(np.unique(whole.case[training])) == 2
    ]
    path = _PATH
    if not parts:
        parts, path = [whole], np.array([_UNVALIDATED_SHARE])
    losses, models = [], []
    for penalty in path * (whole.largest_penalty or 1.0):
        for part in parts:
            part.solve(penalty, tolerance)
        losses.append(sum(part.losses()[part.weight == 0].sum() for part in parts))
        intercept = float(np.mean([part.intercept for part in parts]))
        models.append((float(penalty), intercept, np.mean([part.coef for part in parts], axis=0)))
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return models[np.argmin(losses)]
