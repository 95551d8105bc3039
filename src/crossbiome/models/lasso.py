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
_PATH_TOLERANCE = 0.02
_UNVALIDATED_SHARE = 0.3


class LassoClassifier(BinaryClassifier):
    """Minimises ``C * sum(log loss) + sum(|coef|)``, with an unpenalised intercept.

    The penalty treats all features alike, so they should be on one scale.

    Parameters
    ----------
    C
        Inverse strength of the penalty. By default `fit` takes the value with the lowest log loss
        in cross-validation, which holds out whole cohorts if there are at least three, and never
        splits a subject.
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

        model = LogisticLasso(columns, case, np.full(samples, 1 / samples))
        if self.C is None:
            fold = _folds(case, cohort, subject, check_random_state(self.random_state))
            penalty = _best_share(model, fold) * (model.largest_penalty or 1.0)
        else:
            penalty = 1 / (self.C * samples)
        model.solve(penalty, self.tol)

        self.C_ = 1 / (penalty * samples)
        self.coef_ = model.coef[None, :]
        self.intercept_ = np.array([model.intercept - means @ model.coef])
        self.feature_importances_ = shares(
            np.abs(model.coef) * np.sqrt(np.vecdot(columns, columns))
        )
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


def _best_share(whole: LogisticLasso, fold: np.ndarray) -> float:
    """Walks down the path until the held-out loss has stopped falling."""
    parts = [
        LogisticLasso(whole.columns, whole.case, training / training.sum())
        for training in (fold != held_out for held_out in np.unique(fold))
        if len(np.unique(whole.case[training])) == 2
    ]
    if not parts:
        return _UNVALIDATED_SHARE
    losses = []
    for share in _PATH:
        for part in parts:
            part.solve(share * whole.largest_penalty, _PATH_TOLERANCE)
        losses.append(sum(part.losses()[part.weight == 0].sum() for part in parts))
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return float(_PATH[np.argmin(losses)])
