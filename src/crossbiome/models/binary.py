"""What the two-class learners share."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from crossbiome.data.errors import InputError, listing
from crossbiome.data.units import Matrix
from crossbiome.preprocess.checks import check_table


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A learner for two classes. The later of ``classes_`` is the case."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each sample's probability of each of ``classes_``, whatever other rows ``X`` holds."""
        case = self._probability(check_table(self, X, fitting=False))
        return np.column_stack([1 - case, case])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _probability(self, X: Matrix) -> np.ndarray:
        return expit(self._log_odds(X))

    def _log_odds(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def _training_data(self, X: Any, y: Any) -> tuple[Matrix, np.ndarray]:
        """The checked table, and 1.0 for each case and 0.0 for each control."""
        X, y = check_table(self, X, fitting=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, case = np.unique(y, return_inverse=True)
        found = f"{type(self).__name__} was given {listing(self.classes_)}"
        if len(self.classes_) > 2:
            raise InputError(f"Only binary classification is supported, and {found}.")
        if len(self.classes_) < 2:
            raise InputError(f"Cannot learn from one class: {found} alone.")
        return X, case.astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags


def shares(amounts: np.ndarray) -> np.ndarray:
    """Importances that sum to 1, or all zero for a model that uses no feature."""
    return amounts / (amounts.sum() or 1.0)
