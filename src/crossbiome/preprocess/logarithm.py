"""Log abundances, for batch corrections that assume normal values."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from crossbiome.data.units import dense
from crossbiome.preprocess.checks import check_number, check_table


class Log(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """``ln(max(x, floor_))``. The floor is ``zero_share`` of the least positive training value.

    Concentrations have a floor for each feature, as each has its own limit of detection.
    """

    keeps_order = True

    def __init__(self, zero_share: float = 0.65) -> None:
        self.zero_share = zero_share

    def fit(self, X: Any, y: Any = None, *, concentrations: bool = False) -> Self:
        check_number(self, "zero_share", most=1)
        X = dense(check_table(self, X, fitting=True))
        least = X.min(axis=0 if concentrations else None, where=X > 0, initial=X.max() or 1.0)
        self.floor_ = self.zero_share * least
        return self

    def transform(self, X: Any) -> np.ndarray:
        return np.log(np.maximum(dense(check_table(self, X, fitting=False)), self.floor_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
