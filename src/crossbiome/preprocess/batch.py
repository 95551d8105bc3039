"""Batch corrections that shift and scale each cohort. None of them is given a label.

Each takes samples x features and a ``cohort`` for each sample, and returns a dense array of the
same shape.
"""

import logging
import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if

from crossbiome.data.units import dense
from crossbiome.errors import InputError, counted, listing, suggestion
from crossbiome.preprocess.checks import check_number, check_option, check_table
from crossbiome.preprocess.step import Sees
from crossbiome.stats.batch.location_scale import (
    CohortFit,
    choose_pseudocount,
    combat_effects,
    combat_scale,
    fit_cohorts,
    from_logs,
    mmuphin_effects,
    mmuphin_scale,
    to_logs,
)

log = logging.getLogger("crossbiome")

Pair = tuple[np.ndarray, np.ndarray]
_UNNAMED = ""


class CohortStep(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """What all batch corrections share: which ``cohorts_`` they learn, and when.

    The samples of other cohorts are returned as they are. A cohort of one sample takes no part in
    `fit`.
    """

    unseen: str
    min_samples: int

    @property
    def sees(self) -> Sees:
        return Sees.FEATURES if self.unseen == "adapt" else Sees.NOTHING

    def _learn_cohorts(self, X: np.ndarray, cohort: Any) -> list[np.ndarray]:
        """Sets ``cohorts_``, and returns the rows of each."""
        check_option(self, "unseen", "keep", "adapt")
        check_number(self, "min_samples", least=2, whole=True)
        if cohort is None:
            warnings.warn(f"{type(self).__name__} was given no cohort to correct.", stacklevel=3)
        groups = {name: rows for name, rows in _groups(X, cohort).items() if len(rows) > 1}
        if not groups:
            raise InputError(
                "Batch effects cannot be estimated from 1 sample a cohort. Check that the cohort "
                "column names studies or batches, not samples."
            )
        self.cohorts_ = np.array(list(groups))
        return list(groups.values())

    def _known_cohorts(self, X: np.ndarray, cohort: Any) -> list[tuple[int, np.ndarray]]:
        """The position in ``cohorts_``, and the rows, of each that is met."""
        known = {name: position for position, name in enumerate(self.cohorts_)}
        return [(known[name], rows) for name, rows in _groups(X, cohort).items() if name in known]

    def _new_cohorts(self, X: np.ndarray, cohort: Any) -> Iterator[tuple[str, np.ndarray]]:
        """The name and rows of each other cohort that is large enough to adapt to."""
        for name, rows in _groups(X, cohort).items():
            if name in self.cohorts_:
                continue
            if len(rows) >= self.min_samples:
                yield name, rows
            else:
                text = "Cohort %r is not corrected: it has %s, and adapting needs %d."
                log.warning(text, name, counted(len(rows), "sample"), self.min_samples)

    def _position_of(self, reference: object) -> int:
        name, known = str(reference), self.cohorts_.tolist()
        if name not in known:
            raise InputError(
                f"The reference {name!r} is no training cohort of two or more samples."
                f"{suggestion(name, known)} Choose from {listing(known, 40)}."
            )
        return known.index(name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _groups(X: np.ndarray, cohort: Any) -> dict[str, np.ndarray]:
    """The rows of each cohort, in the order of their names."""
    if cohort is None:
        return {_UNNAMED: np.arange(len(X))}
    check_consistent_length(X, cohort)
    if pd.isna(np.asarray(cohort, dtype=object)).any():
        raise InputError("The cohort is missing for some samples. Leave them out, or name it.")
    names, codes = np.unique(np.asarray(cohort, dtype=str), return_inverse=True)
    return {str(name): np.flatnonzero(codes == code) for code, name in enumerate(names)}


def covariate_matrix(X: np.ndarray, covariates: Any, columns: int | None = None) -> np.ndarray:
    """The covariates as a matrix, which must have ``columns`` columns if that is given."""
    design = np.empty((len(X), 0))
    if covariates is not None:
        design = check_array(covariates, dtype=np.float64, ensure_2d=False, ensure_min_features=0)
        check_consistent_length(X, design)
        design = design[:, None] if design.ndim == 1 else design
    if columns not in (None, design.shape[1]):
        raise InputError(
            f"The correction was fitted with {counted(columns or 0, 'covariate column')}, and is "
            f"now given {design.shape[1]}."
        )
    return design


class BatchCorrector(CohortStep):
    """Maps a value ``x`` of a known cohort to ``mu + (x - mu - shift_) / scale_``.

    ``mu`` is the feature's ``centre_`` plus the part that the covariates explain.

    Attributes
    ----------
    cohorts_
        The known cohorts; ``shift_`` and ``scale_`` have a row for each.
    centre_, spread_
        The common scale of each feature. A spread of 0 marks a feature that is not adjusted.
    slopes_
        Covariates x features.
    """

    # With scikit-learn's metadata routing, a Pipeline passes these on without being asked.
    __metadata_request__fit: ClassVar = {"cohort": True, "covariates": True}
    __metadata_request__transform: ClassVar = {"cohort": True, "covariates": True}

    def fit(self, X: Any, y: Any = None, cohort: Any = None, covariates: Any = None) -> Self:
        """Estimate each cohort's effects. ``y`` is ignored.

        ``covariates`` is a numeric samples x columns design whose effects are to be kept.
        """
        X = dense(check_table(self, X, fitting=True))
        groups = self._learn_cohorts(X, cohort)
        used = np.concatenate(groups)
        self._learn_range(X if len(used) == len(X) else X[used])
        fit = self._fit_cohorts(X, groups, covariate_matrix(X, covariates), None)
        reference = self._reference()
        self.slopes_ = fit.slopes
        self.centre_, self.spread_ = self._common_scale(fit, reference)
        self.shift_, self.scale_ = self._effects(fit)
        if reference is not None or len(groups) == 1:
            self.shift_[reference or 0], self.scale_[reference or 0] = 0, 1
        return self

    def transform(self, X: Any, cohort: Any = None, covariates: Any = None) -> np.ndarray:
        """Correct each row on its own, with the stored effects of its cohort."""
        X = dense(check_table(self, X, fitting=False))
        design, corrected = covariate_matrix(X, covariates, len(self.slopes_)), X.copy()
        for position, rows in self._known_cohorts(X, cohort):
            shift, scale = self.shift_[position], self.scale_[position]
            if shift.any() or (scale != 1).any():
                corrected[rows] = self._correct(X[rows], design[rows], shift, scale)
        return corrected

    def fit_transform(
        self, X: Any, y: Any = None, cohort: Any = None, covariates: Any = None
    ) -> np.ndarray:
        return self.fit(X, y, cohort, covariates).transform(X, cohort, covariates)

    @available_if(lambda self: self.sees is Sees.FEATURES)
    def adapt(self, X: Any, cohort: Any = None, covariates: Any = None) -> Self:
        """A copy that also knows the new cohorts of ``X``, if they have ``min_samples`` rows.

        The common scale and the known cohorts' effects stay as they are. Without ``cohort``, the
        rows are one new cohort, which `transform` then assumes for rows without one.
        """
        X = dense(check_table(self, X, fitting=False))
        design, adapted = covariate_matrix(X, covariates, len(self.slopes_)), copy(self)
        for name, rows in self._new_cohorts(X, cohort):
            alone = self._fit_cohorts(X[rows], [np.arange(len(rows))], design[rows], self.slopes_)
            shift, scale = self._effects(alone)
            adapted.cohorts_ = np.append(adapted.cohorts_, name)
            adapted.shift_ = np.vstack([adapted.shift_, shift])
            adapted.scale_ = np.vstack([adapted.scale_, scale])
        return adapted

    def check_state(self) -> None:
        """Refuse stored effects that would fail only once a known cohort is met."""
        shape = (len(self.cohorts_), self.n_features_in_)
        fits = self.shift_.shape == self.scale_.shape == shape and self.centre_.shape == shape[1:]
        if not (fits and np.isfinite(self.shift_ + self.centre_).all() and (self.scale_ > 0).all()):
            raise ValueError("its batch effects do not fit its cohorts and features")

    def _remove(
        self, values: np.ndarray, design: np.ndarray, shift: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        """Written as a change to the values, so that unadjusted features keep every digit."""
        change = values - self.centre_
        for covariate, slopes in zip(design.T, self.slopes_, strict=True):
            change -= covariate[:, None] * slopes
        change *= 1 / scale - 1
        change -= shift / scale
        return np.add(change, values, out=change)

    def _reference(self) -> int | None:
        return None

    def _learn_range(self, X: np.ndarray) -> None:
        raise NotImplementedError

    def _fit_cohorts(
        self, X: np.ndarray, rows: list[np.ndarray], design: np.ndarray, slopes: np.ndarray | None
    ) -> CohortFit:
        return fit_cohorts(X, rows, design, slopes=slopes)

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        raise NotImplementedError

    def _effects(self, fit: CohortFit) -> Pair:
        raise NotImplementedError

    def _correct(
        self, X: np.ndarray, design: np.ndarray, shift: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        raise NotImplementedError


class _OnGivenScale(BatchCorrector):
    """A correction of the values as they are supplied."""

    def __init__(
        self,
        reference: str | None = None,
        *,
        clip: bool = True,
        unseen: str = "keep",
        min_samples: int = 10,
    ) -> None:
        self.reference = reference
        self.clip = clip
        self.unseen = unseen
        self.min_samples = min_samples

    def _learn_range(self, X: np.ndarray) -> None:
        check_option(self, "clip", True, False)
        self.clips_ = bool(self.clip and X.min() >= 0)

    def _reference(self) -> int | None:
        return None if self.reference is None else self._position_of(self.reference)

    def _correct(
        self, X: np.ndarray, design: np.ndarray, shift: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        corrected = self._remove(X, design, shift, scale)
        return np.maximum(corrected, 0, out=corrected) if self.clips_ else corrected


class RemoveBatchEffect(_OnGivenScale):
    """limma's correction: each cohort moves to the mean of the cohort means.

    The parameters are those of `ComBat`.

    References
    ----------
    Ritchie et al. 2015, *Nucleic Acids Res* 43:e47.

    Examples
    --------
    >>> cohort = ["a", "a", "b", "b"]
    >>> RemoveBatchEffect().fit_transform([[1], [3], [5], [7]], cohort=cohort).tolist()
    [[3.0], [5.0], [3.0], [5.0]]
    """

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        centre = fit.levels.mean(axis=0) if reference is None else fit.levels[reference]
        return centre, np.ones(len(centre))

    def _effects(self, fit: CohortFit) -> Pair:
        return fit.levels - self.centre_, np.ones(fit.levels.shape)


class ComBat(_OnGivenScale):
    """Gives each cohort the pooled mean and variance, with effects shrunk across features.

    A feature that is constant within a training cohort is not adjusted.

    Parameters
    ----------
    reference
        A cohort that stays as it is, and whose scale the others are brought to.
    clip
        If no training value is negative, raise negative results to 0, so that abundances remain
        abundances for the steps that follow.
    unseen
        ``"keep"`` leaves a cohort that `fit` did not see as it is. ``"adapt"`` lets `adapt` learn
        its effects from its unlabelled samples, so the step then ``sees`` their features.
    min_samples
        The smallest cohort that `adapt` corrects.

    References
    ----------
    Johnson, Li and Rabinovic, *Biostatistics* 8:118.

    Examples
    --------
    >>> cohort = ["a", "a", "b", "b"]
    >>> ComBat().fit_transform([[1], [3], [4], [8]], cohort=cohort).round(2).tolist()
    [[2.88], [5.12], [2.88], [5.12]]
    """

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        return combat_scale(fit, reference)

    def _effects(self, fit: CohortFit) -> Pair:
        return combat_effects(fit, self.centre_, self.spread_)


class MMUPHin(BatchCorrector):
    """ComBat for abundances: it works on logarithms, and keeps zeros and each sample's total.

    ``unseen`` and ``min_samples`` are as for `ComBat`.

    References
    ----------
    Ma et al. 2022, *Genome Biol* 23:208.

    Examples
    --------
    >>> cohort = ["a", "a", "b", "b"]
    >>> counts = [[90, 10, 0], [80, 15, 5], [30, 50, 20], [20, 70, 10]]
    >>> corrected = MMUPHin().fit_transform(counts, cohort=cohort)
    >>> corrected.sum(axis=1).round().tolist(), corrected[0, 2].item()
    ([100.0, 100.0, 100.0, 100.0], 0.0)
    """

    def __init__(self, *, unseen: str = "keep", min_samples: int = 10) -> None:
        self.unseen = unseen
        self.min_samples = min_samples

    def _learn_range(self, X: np.ndarray) -> None:
        self.pseudocount_ = choose_pseudocount(X)

    def _fit_cohorts(
        self, X: np.ndarray, rows: list[np.ndarray], design: np.ndarray, slopes: np.ndarray | None
    ) -> CohortFit:
        logs = to_logs(X, self.pseudocount_)
        return fit_cohorts(logs, rows, design, present=X > 0, slopes=slopes)

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        return mmuphin_scale(fit)

    def _effects(self, fit: CohortFit) -> Pair:
        return mmuphin_effects(fit, self.centre_, self.spread_)

    def _correct(
        self, X: np.ndarray, design: np.ndarray, shift: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        logs = to_logs(X, self.pseudocount_)
        return from_logs(self._remove(logs, design, shift, scale), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
