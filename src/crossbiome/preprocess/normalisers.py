"""SIAMCAT's normalisers, frozen on the training samples; min-max scaling and logarithms.

Each takes samples x features, dense or sparse, and returns a dense array with the same rows.
SIAMCAT's drop the features that are constant in training; `MinMax` and `Log` keep every column.

References
----------
Wirbel et al. 2021, *Genome Biol* 22:93.
"""

from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crossbiome.data.units import dense
from crossbiome.preprocess.checks import check_number, check_option, check_table


class _Normaliser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Drops the features that are constant in training, and transforms the rest."""

    _needs_abundances = False

    def fit(self, X: Any, y: Any = None) -> Self:
        self._check_parameters()
        X = dense(check_table(self, X, fitting=True))
        self.support_ = X.max(axis=0) > X.min(axis=0)
        if self.support_.any():
            self._learn(X.compress(self.support_, axis=1))
        return self

    def transform(self, X: Any) -> np.ndarray:
        kept = dense(check_table(self, X, fitting=False)).compress(self.support_, axis=1)
        return self._apply(kept) if kept.size else kept

    def get_support(self, indices: bool = False) -> np.ndarray:
        """The columns that `transform` keeps, as a mask or as positions."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return super().get_feature_names_out(input_features)[self.support_]

    def _check_parameters(self) -> None:
        pass

    def _learn(self, X: np.ndarray) -> None:
        pass

    def _apply(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self._needs_abundances
        return tags


class RankUnit(_Normaliser):
    """Each sample's ranks, with ties averaged, scaled to unit length.

    Examples
    --------
    >>> RankUnit().fit_transform([[0.9, 0.1], [0.2, 0.8]]).round(2).tolist()
    [[0.89, 0.45], [0.45, 0.89]]
    """

    def _apply(self, X: np.ndarray) -> np.ndarray:
        return _unit_rows(rankdata(X, axis=1))


class Std(_Normaliser):
    """``(x - mean) / (sd + q)`` for each feature.

    ``q`` is the ``sd_quantile`` quantile of all features' standard deviations. It keeps nearly
    constant features from being blown up.

    Examples
    --------
    >>> Std().fit_transform([[1], [2], [3]]).round(2).tolist()
    [[-0.5], [0.0], [0.5]]
    """

    keeps_order = True

    def __init__(self, sd_quantile: float = 0.1) -> None:
        self.sd_quantile = sd_quantile

    def _check_parameters(self) -> None:
        check_number(self, "sd_quantile", least=0, most=1)

    def _learn(self, X: np.ndarray) -> None:
        spread = X.std(axis=0, ddof=1)
        self.mean_ = X.mean(axis=0)
        self.scale_ = _divisor(spread + np.quantile(spread, self.sd_quantile))

    def _apply(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) / self.scale_


class LogStd(Std):
    """`Std` of ``log10(x + pseudocount)``. The default pseudocount suits fractions.

    Examples
    --------
    >>> LogStd().fit_transform([[0.001], [0.01], [0.01]]).round(2).tolist()
    [[-0.58], [0.29], [0.29]]
    """

    _needs_abundances = True

    def __init__(self, pseudocount: float = 1e-6, sd_quantile: float = 0.1) -> None:
        self.pseudocount = pseudocount
        self.sd_quantile = sd_quantile

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self, "pseudocount")

    def _learn(self, X: np.ndarray) -> None:
        super()._learn(np.log10(X + self.pseudocount))

    def _apply(self, X: np.ndarray) -> np.ndarray:
        return super()._apply(np.log10(X + self.pseudocount))


class LogClr(_Normaliser):
    """``ln(x + pseudocount)`` minus its mean in the sample: the centred log-ratio.

    Examples
    --------
    >>> LogClr().fit_transform([[0.9, 0.1], [0.5, 0.5]]).round(2).tolist()
    [[1.1, -1.1], [0.0, 0.0]]
    """

    _needs_abundances = True

    def __init__(self, pseudocount: float = 1e-6) -> None:
        self.pseudocount = pseudocount

    def _check_parameters(self) -> None:
        check_number(self, "pseudocount")

    def _apply(self, X: np.ndarray) -> np.ndarray:
        return centred_log_ratios(X, self.pseudocount)


class LogUnit(_Normaliser):
    """``log10(x + pseudocount)``, scaled to unit length.

    ``by="feature"`` divides each feature by its length in the training samples, and
    ``by="sample"`` divides each sample by its own.

    Examples
    --------
    >>> LogUnit().fit_transform([[0.001], [0.0001]]).round(2).tolist()
    [[-0.6], [-0.8]]
    """

    _needs_abundances = True

    def __init__(self, pseudocount: float = 1e-6, by: str = "feature") -> None:
        self.pseudocount = pseudocount
        self.by = by

    @property
    def keeps_order(self) -> bool:
        return self.by == "feature"

    def _check_parameters(self) -> None:
        check_number(self, "pseudocount")
        check_option(self, "by", "feature", "sample")

    def _learn(self, X: np.ndarray) -> None:
        if self.by == "feature":
            self.scale_ = _divisor(np.linalg.norm(np.log10(X + self.pseudocount), axis=0))

    def _apply(self, X: np.ndarray) -> np.ndarray:
        logs = np.log10(X + self.pseudocount)
        return logs / self.scale_ if self.by == "feature" else _unit_rows(logs)


class MinMax(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Maps each feature's training range to 0 to 1. New values may fall outside it.

    Examples
    --------
    >>> MinMax().fit([[2], [4]]).transform([[3], [6]]).tolist()
    [[0.5], [2.0]]
    """

    keeps_order = True

    def fit(self, X: Any, y: Any = None) -> Self:
        X = dense(check_table(self, X, fitting=True))
        self.min_ = X.min(axis=0)
        self.scale_ = _divisor(X.max(axis=0) - self.min_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        return (dense(check_table(self, X, fitting=False)) - self.min_) / self.scale_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Log(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """``ln(max(x, floor_))``. The floor is ``zero_share`` of the least positive training value.

    Concentrations have a floor for each feature, as each has its own limit of detection.

    Examples
    --------
    >>> Log(0.5).fit([[0.0, 1.0], [0.2, 0.8]]).floor_.item()
    0.1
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


def centred_log_ratios(abundances: np.ndarray, pseudocount: float) -> np.ndarray:
    logs = np.log(abundances + pseudocount)
    return logs - logs.mean(axis=1, keepdims=True)


def _divisor(scale: np.ndarray) -> np.ndarray:
    return np.where(scale > 0, scale, 1.0)


def _unit_rows(X: np.ndarray) -> np.ndarray:
    return X / _divisor(np.linalg.norm(X, axis=1, keepdims=True))
