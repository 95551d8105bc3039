"""Nearest neighbours."""

from typing import Any, Self

import numpy as np

from crossbiome.data.units import Matrix, dense
from crossbiome.models.bases import BinaryClassifier
from crossbiome.preprocess.checks import check_number, check_option
from crossbiome.stats.power_distances import nearest


class KnnClassifier(BinaryClassifier):
    """The share of cases among a sample's nearest training samples.

    The fitted model holds the training samples and their labels.

    Parameters
    ----------
    n_neighbors
        By default the square root of the number of training samples. Never more than there are.
    p
        1 for the Manhattan distance, 2 for the Euclidean.
    """

    default_normaliser = "log.std"

    def __init__(self, n_neighbors: int | None = None, *, p: int = 2) -> None:
        self.n_neighbors = n_neighbors
        self.p = p

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        return {
            "n_neighbors": trial.suggest_int("n_neighbors", 1, 50),
            "p": trial.suggest_categorical("p", [1, 2]),
        }

    def fit(self, X: Any, y: Any) -> Self:
        check_option(self, "p", 1, 2)
        if self.n_neighbors is not None:
            check_number(self, "n_neighbors", whole=True)
        X, self.case_ = self._training_data(X, y)
        self.samples_ = dense(X.copy())
        samples = len(self.case_)
        self.n_neighbors_ = int(min(self.n_neighbors or round(samples**0.5), samples))
        return self

    def _probability(self, X: Matrix) -> np.ndarray:
        return self.case_[nearest(dense(X), self.samples_, self.n_neighbors_, self.p)].mean(axis=1)
