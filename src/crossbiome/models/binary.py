"""What the two-class learners share."""

import numpy as np
from sklearn.utils import Tags

from crossbiome.data.units import Matrix
from crossbiome.models.bases import Classifier


class BinaryClassifier(Classifier):
    """A learner for two classes. The later of ``classes_`` is the case."""

    def _margins(self, X: Matrix) -> np.ndarray:
        return self._log_odds(X)[:, None]

    def _log_odds(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def shares(amounts: np.ndarray) -> np.ndarray:
    """Importances that sum to 1, or all zero for a model that uses no feature."""
    return amounts / (amounts.sum() or 1.0)
