"""SMOTE: synthetic samples that bring every class up to the size of the largest."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from crossbiome.data.units import dense
from crossbiome.preprocess.checks import check_number, check_table
from crossbiome.stats.power_distances import nearest


class Smote(BaseEstimator):
    """Adds random points between a sample and one of its nearest neighbours of the same class.

    It changes the number of rows, so in your own code it needs imbalanced-learn's ``Pipeline``.

    Parameters
    ----------
    k_neighbors
        How many neighbours to choose among. A smaller class uses all that it has, and a class of
        one sample is copied.

    Attributes
    ----------
    sample_indices_
        For each resampled row, the position of the given row that it grew from.
    """

    def __init__(self, k_neighbors: int = 5, *, random_state: int | None = 0) -> None:
        self.k_neighbors = k_neighbors
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """The given rows followed by the new ones, and their labels."""
        check_number(self, "k_neighbors", whole=True)
        values, y = dense(check_table(self, X, fitting=True)), column_or_1d(y, warn=True)
        check_consistent_length(values, y)
        check_classification_targets(y)
        rng = check_random_state(self.random_state)
        classes, sizes = np.unique(y, return_counts=True)
        blocks, origins = [values], [np.arange(len(y))]
        for label in classes[sizes < sizes.max()]:
            members = np.flatnonzero(y == label)
            start = rng.choice(members, sizes.max() - len(members))
            end = self._partners(values, members, start, rng)
            way = rng.uniform(size=(len(start), 1))
            blocks.append(values[start] + way * (values[end] - values[start]))
            origins.append(start)
        grown, self.sample_indices_ = np.vstack(blocks), np.concatenate(origins)
        if hasattr(self, "feature_names_in_"):
            grown = pd.DataFrame(grown, columns=self.feature_names_in_)
        return grown, y[self.sample_indices_]

    def _partners(
        self, values: np.ndarray, members: np.ndarray, start: np.ndarray, rng: np.random.RandomState
    ) -> np.ndarray:
        count = min(self.k_neighbors, len(members) - 1)
        if count == 0:
            return start
        distinct, repeat = np.unique(start, return_inverse=True)
        near = members[nearest(values[distinct], values[members], count + 1)][repeat]
        # A sample is among its own nearest; if it draws itself, it takes the spare neighbour.
        drawn = near[np.arange(len(start)), rng.randint(count, size=len(start))]
        return np.where(drawn == start, near[:, count], drawn)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
