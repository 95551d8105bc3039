"""Filters that drop rare or flat features without looking at the labels. They follow SIAMCAT.

Each takes samples x features, dense or sparse, and returns the columns that it keeps.

References
----------
Wirbel et al. 2021, *Genome Biol* 22:93.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted

from crossbiome.data.taxonomy import is_unclassified
from crossbiome.data.units import Matrix
from crossbiome.preprocess.checks import check_number, check_table


class _Filter(SelectorMixin, BaseEstimator):
    """Keeps the columns of ``support_``, which may be none. Nothing is renormalised.

    A DataFrame also loses columns such as ``UNMAPPED``, which stand for no feature.
    """

    _needs_abundances = True
    _largest_cutoff = np.inf

    def fit(self, X: Any, y: Any = None) -> Self:
        check_number(self, "cutoff", least=0, most=self._largest_cutoff)
        self.support_ = self._keeps(check_table(self, X, fitting=True))
        if hasattr(self, "feature_names_in_"):
            self.support_ &= [not is_unclassified(name) for name in self.feature_names_in_]
        return self

    def _keeps(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self._needs_abundances
        return tags


class AbundanceFilter(_Filter):
    """Keeps the features that reach ``cutoff`` in at least one sample; 0.001 is 0.1%.

    Examples
    --------
    >>> AbundanceFilter(0.01).fit([[0.995, 0.005], [0.999, 0.001]]).get_support()
    array([ True, False])
    """

    def __init__(self, cutoff: float = 0.001) -> None:
        self.cutoff = cutoff

    def _keeps(self, X: Matrix) -> np.ndarray:
        largest = X.max(axis=0)
        return (largest.toarray().ravel() if sparse.issparse(X) else largest) >= self.cutoff


class PrevalenceFilter(_Filter):
    """Keeps the features that are present in more than the share ``cutoff`` of the samples.

    Examples
    --------
    >>> PrevalenceFilter(0.5).fit([[0.9, 0.1], [1.0, 0.0]]).get_support()
    array([ True, False])
    """

    _largest_cutoff = 1.0

    def __init__(self, cutoff: float = 0.1) -> None:
        self.cutoff = cutoff

    def _keeps(self, X: Matrix) -> np.ndarray:
        return (X > 0).sum(axis=0) / X.shape[0] > self.cutoff


class VarianceFilter(_Filter):
    """Keeps the features whose variance (divisor n - 1) is at least ``cutoff``.

    Examples
    --------
    >>> VarianceFilter().fit([[0.1, 0.5], [0.3, 0.5]]).get_support()
    array([ True, False])
    """

    _needs_abundances = False

    def __init__(self, cutoff: float = 1e-6) -> None:
        self.cutoff = cutoff

    def _keeps(self, X: Matrix) -> np.ndarray:
        variance = mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0)
        return variance * X.shape[0] / max(X.shape[0] - 1, 1) >= self.cutoff
