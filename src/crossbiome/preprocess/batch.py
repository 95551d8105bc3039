"""Batch corrections that shift and scale each cohort. None of them is given a label."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from crossbiome.data.units import dense
from crossbiome.preprocess.checks import check_option, check_table
from crossbiome.preprocess.cohort_step import CohortStep, covariate_matrix
from crossbiome.preprocess.step import Sees
from crossbiome.stats.batch import combat, limma, mmuphin
from crossbiome.stats.batch.cohort_fit import CohortFit, fit_cohorts

Pair = tuple[np.ndarray, np.ndarray]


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
    """

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        return limma.common_scale(fit, reference)

    def _effects(self, fit: CohortFit) -> Pair:
        return limma.effects(fit, self.centre_)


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
    """

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        return combat.common_scale(fit, reference)

    def _effects(self, fit: CohortFit) -> Pair:
        return combat.effects(fit, self.centre_, self.spread_)


class MMUPHin(BatchCorrector):
    """ComBat for abundances: it works on logarithms, and keeps zeros and each sample's total.

    ``unseen`` and ``min_samples`` are as for `ComBat`.
    """

    def __init__(self, *, unseen: str = "keep", min_samples: int = 10) -> None:
        self.unseen = unseen
        self.min_samples = min_samples

    def _learn_range(self, X: np.ndarray) -> None:
        self.pseudocount_ = mmuphin.choose_pseudocount(X)

    def _fit_cohorts(
        self, X: np.ndarray, rows: list[np.ndarray], design: np.ndarray, slopes: np.ndarray | None
    ) -> CohortFit:
        logs = mmuphin.to_logs(X, self.pseudocount_)
        return fit_cohorts(logs, rows, design, present=X > 0, slopes=slopes)

    def _common_scale(self, fit: CohortFit, reference: int | None) -> Pair:
        return mmuphin.common_scale(fit)

    def _effects(self, fit: CohortFit) -> Pair:
        return mmuphin.effects(fit, self.centre_, self.spread_)

    def _correct(
        self, X: np.ndarray, design: np.ndarray, shift: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        logs = mmuphin.to_logs(X, self.pseudocount_)
        return mmuphin.from_logs(self._remove(logs, design, shift, scale), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
