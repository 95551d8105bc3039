"""Gradient-boosted trees, grown by XGBoost and kept as plain arrays."""

import json
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from crossbiome.data.units import Matrix, dense
from crossbiome.errors import InputError
from crossbiome.execution.threads import thread_budget
from crossbiome.models.bases import Classifier, Learner, Regressor, shares
from crossbiome.preprocess.checks import check_number
from crossbiome.stats.regression.losses import LOGISTIC, MULTINOMIAL, SQUARED

# On a smaller share of the table, a thread spends longer waiting than working.
_CELLS_PER_THREAD = 500_000
_ROWS_PER_BLOCK = 1024
_LEAF = -1
_OBJECTIVES = {
    LOGISTIC: "binary:logistic",
    MULTINOMIAL: "multi:softprob",
    SQUARED: "reg:squarederror",
}


class Boosted(Learner):
    """XGBoost, with its own parameters.

    The defaults are many shallow trees on coarse bins, which suit a few hundred noisy samples.
    Zeros are values, in a sparse table too.

    Attributes
    ----------
    intercept_
        Where each output starts: there is one, or with more than two classes one a class.
    roots_
        Each tree's first node. The trees serve the outputs in turn.
    left_, right_, feature_, value_
        One entry a node. A sample goes left if its ``feature_`` is below ``value_``. In a leaf,
        ``left_`` is -1 and ``value_`` is added to the output.
    feature_importances_
        Each feature's share of the loss that the splits remove.
    """

    uses_order_only = True

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_depth: int = 4,
        learning_rate: float = 0.05,
        subsample: float = 0.8,
        colsample_bytree: float = 0.3,
        min_child_weight: float = 1.0,
        reg_lambda: float = 1.0,
        max_bin: int = 16,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.min_child_weight = min_child_weight
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.random_state = random_state

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        return {
            "n_estimators": trial.suggest_int("n_estimators", 100, 1000),
            "max_depth": trial.suggest_int("max_depth", 1, 10),
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
            "subsample": trial.suggest_float("subsample", 0.2, 1.0),
            "colsample_bytree": trial.suggest_float("colsample_bytree", 0.2, 1.0),
        }

    def fit(self, X: Any, y: Any) -> Self:
        import xgboost

        settings = self._settings()
        X, y = self._training_data(X, y)
        loss, targets, unit = self._objective(y)
        start = loss.link(targets.mean(axis=1))
        # Single precision would lose a small spread around a large mean.
        centre = start if loss is SQUARED else 0.0
        X = dense(X.astype(np.float32))
        # The loss's curvature peaks at even chances; XGBoost doubles it for several classes.
        heaviest = float(loss.curvature(np.array(0.5))) * (2 if loss is MULTINOMIAL else 1)
        columns = _splittable(X, self.min_child_weight / heaviest)
        threads = min(thread_budget(), 1 + len(X) * len(columns) // _CELLS_PER_THREAD)
        binned = xgboost.QuantileDMatrix(
            X.take(columns, axis=1),
            y / unit - centre,
            max_bin=self.max_bin,
            nthread=threads,
            base_margin=np.tile(start - centre, (len(y), 1)),
        )
        settings |= {"objective": _OBJECTIVES[loss], "nthread": threads}
        if loss is MULTINOMIAL:
            settings["num_class"] = len(targets)
        booster = xgboost.Booster(settings, [binned])
        for iteration in range(self.n_estimators):
            booster.update(binned, iteration)
        self.intercept_ = start * unit
        saved = json.loads(booster.save_raw("json"))
        self._keep(saved["learner"]["gradient_booster"]["model"], columns)
        self.value_[self.left_ == _LEAF] *= unit
        return self

    def _settings(self) -> dict[str, Any]:
        check_number(self, "n_estimators", whole=True)
        check_number(self, "max_depth", whole=True)
        check_number(self, "max_bin", least=2, whole=True)
        for name in ("learning_rate", "subsample", "colsample_bytree"):
            check_number(self, name, most=1)
        for name in ("min_child_weight", "reg_lambda"):
            check_number(self, name, least=0)
        settings = self.get_params()
        del settings["n_estimators"]
        seed = settings.pop("random_state")
        if not isinstance(seed, int):
            seed = check_random_state(seed).randint(2**31 - 1)
        return settings | {"tree_method": "hist", "seed": seed}

    def _keep(self, model: dict[str, Any], columns: np.ndarray) -> None:
        def joined(field: str, kind: type) -> np.ndarray:
            return np.array([entry for tree in model["trees"] for entry in tree[field]], kind)

        sizes = [len(tree["left_children"]) for tree in model["trees"]]
        self.roots_ = np.cumsum([0, *sizes[:-1]])
        root, left = np.repeat(self.roots_, sizes), joined("left_children", np.int64)
        splits = left != _LEAF
        self.left_ = np.where(splits, left + root, _LEAF)
        self.right_ = np.where(splits, joined("right_children", np.int64) + root, _LEAF)
        self.feature_ = np.where(splits, columns[joined("split_indices", np.int64)], 0)
        self.value_ = joined("split_conditions", np.float32)
        gains = joined("loss_changes", np.float64) * splits
        self.feature_importances_ = shares(np.bincount(self.feature_, gains, self.n_features_in_))

    def _margins(self, X: Matrix) -> np.ndarray:
        splits = np.flatnonzero(self.left_ != _LEAF)
        if (np.minimum(self.left_, self.right_)[splits] <= splits).any():
            raise InputError("The model is damaged: a tree loops. Train it again.")
        blocks = (X[at : at + _ROWS_PER_BLOCK] for at in range(0, X.shape[0], _ROWS_PER_BLOCK))
        sums = [self._sum_of_leaves(dense(block).astype(np.float32)) for block in blocks]
        return self.intercept_ + np.concatenate(sums)

    def _sum_of_leaves(self, X: np.ndarray) -> np.ndarray:
        node = np.tile(self.roots_, (len(X), 1))
        while (descending := self.left_[node] != _LEAF).any():
            below = np.take_along_axis(X, self.feature_[node], axis=1) < self.value_[node]
            node = np.where(descending, np.where(below, self.left_[node], self.right_[node]), node)
        leaves = self.value_[node].reshape(len(X), -1, len(self.intercept_)).swapaxes(1, 2)
        return np.ascontiguousarray(leaves, np.float64).sum(axis=2)


class BoostedClassifier(Classifier, Boosted):
    """`Boosted` with the log loss. More than two classes get a tree each in every round."""


class BoostedRegressor(Regressor, Boosted):
    """`Boosted` with the squared error."""


def _splittable(X: np.ndarray, fewest: float) -> np.ndarray:
    """The columns in which at least ``fewest`` samples lie above the lowest value, or else one.

    A split of any other column would leave too little on its upper side.
    """
    columns = np.flatnonzero((X.min(axis=0) < X).sum(axis=0) >= fewest)
    return columns if len(columns) else np.arange(1)
