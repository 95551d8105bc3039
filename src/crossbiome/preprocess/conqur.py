"""ConQuR as a pipeline step. It is never given a label."""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if

from crossbiome.data.units import dense
from crossbiome.errors import InputError
from crossbiome.preprocess.batch import CohortStep, covariate_matrix
from crossbiome.preprocess.checks import check_option, check_table
from crossbiome.preprocess.step import Sees
from crossbiome.stats.batch.conqur import (
    TAUS,
    fit_curves,
    fit_levels,
    fit_presence,
    has_enough,
    match_quantiles,
)
from crossbiome.stats.batch.location_scale import separable_columns

VARIANTS = ("default", "simple", "libsize")
_FACTS = {"cohort": True, "covariates": True, "depth": True}


class ConQuR(CohortStep):
    """Moves each count to the same quantile of the reference cohort's distribution.

    A feature's distribution, given the covariates, has two parts: logistic regression of its
    presence, and quantile regression of its counts above zero. ``X`` is samples x features, as
    is the result. It holds fractions of each sample's ``depth`` in reads; without ``depth`` it
    must hold counts.

    Parameters
    ----------
    reference
        The cohort that the others are brought to; by default the largest.
    variant
        ``"default"`` models counts, and ``"libsize"`` their shares of the depth. ``"simple"``
        matches each cohort's plain quantiles, and takes no covariates.
    unseen, min_samples
        As for `crossbiome.preprocess.batch.ComBat`.
    random_state
        Seed of the noise that makes counts continuous in the default variant.

    Attributes
    ----------
    reference_
        The reference's position in ``cohorts_``.
    adjusted_
        The positions of the features that are present often enough to be modelled.
    centre_, weight_
        These standardise the covariates, and after them the depth. A weight of 0 drops one.
    odds_, odds_slopes_
        Log odds of presence: cohorts x adjusted features, and predictors x adjusted features.
    levels_, slopes_
        Cohorts x adjusted features x quantiles, and adjusted features x covariates x quantiles.

    References
    ----------
    Ling et al., *Nat Commun* 13.

    Examples
    --------
    >>> counts, cohort = [[1], [2], [3], [10], [20], [30]], list("aaabbb")
    >>> step = ConQuR(reference="a").fit(counts, cohort=cohort)
    >>> step.transform_counts(counts, cohort).ravel()
    array([1., 2., 3., 1., 2., 3.])
    """

    __metadata_request__fit: ClassVar = _FACTS
    __metadata_request__transform: ClassVar = _FACTS

    def __init__(
        self,
        reference: str | None = None,
        *,
        variant: str = "default",
        unseen: str = "keep",
        min_samples: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.reference = reference
        self.variant = variant
        self.unseen = unseen
        self.min_samples = min_samples
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, cohort: Any = None, covariates: Any = None, depth: Any = None
    ) -> Self:
        """Estimate each cohort's distributions. ``y`` is ignored."""
        check_option(self, "variant", *VARIANTS)
        X = dense(check_table(self, X, fitting=True))
        (counts, reads), design = _counts(X, depth), covariate_matrix(X, covariates)
        if self.variant == "simple" and design.shape[1]:
            raise InputError("ConQuR's simple variant keeps no covariates. Use another variant.")
        groups = self._learn_cohorts(X, cohort)
        sizes = [len(rows) for rows in groups]
        largest = int(np.argmax(sizes))
        self.reference_ = largest if self.reference is None else self._position_of(self.reference)
        used, codes = np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes)

        self._learn_scales(design, reads, groups)
        predictors = self._predictors(design[used], reads[used])
        counts, design = counts[used], predictors[:, : design.shape[1]]
        modelled = has_enough(counts > 0, codes, design) | (self.variant == "simple")
        self.adjusted_ = np.flatnonzero(modelled)
        values = self._continuous(counts[:, self.adjusted_], reads[used])
        odds = fit_presence(np.isfinite(values), codes, predictors, None)
        self.odds_, self.odds_slopes_ = np.split(odds, [len(groups)])
        self.levels_, self.slopes_ = fit_curves(values, codes, design)
        return self

    def transform(
        self, X: Any, cohort: Any = None, covariates: Any = None, depth: Any = None
    ) -> np.ndarray:
        """Correct each row on its own, and scale it back to the total that it has in ``X``."""
        X = dense(check_table(self, X, fitting=False))
        known = self._known_cohorts(X, cohort)
        if not known:
            return X.copy()
        corrected, counts = X.copy(), self.transform_counts(X, cohort, covariates, depth)
        for _, rows in known:
            scale = X[rows].sum(axis=1) / np.maximum(counts[rows].sum(axis=1), 1)
            corrected[rows] = counts[rows] * scale[:, None]
        return corrected

    def transform_counts(
        self, X: Any, cohort: Any = None, covariates: Any = None, depth: Any = None
    ) -> np.ndarray:
        """The corrected counts, whose totals differ from the depths."""
        X = dense(check_table(self, X, fitting=False))
        counts, reads = _counts(X, depth)
        design = covariate_matrix(X, covariates, self.slopes_.shape[1])
        for position, rows in self._known_cohorts(X, cohort):
            if self.variant != "simple" or position != self.reference_:
                cells = np.ix_(rows, self.adjusted_)
                counts[cells] = self._match(counts[cells], design[rows], reads[rows], position)
        return counts

    def fit_transform(
        self, X: Any, y: Any = None, cohort: Any = None, covariates: Any = None, depth: Any = None
    ) -> np.ndarray:
        return self.fit(X, y, cohort, covariates, depth).transform(X, cohort, covariates, depth)

    @available_if(lambda self: self.sees is Sees.FEATURES)
    def adapt(self, X: Any, cohort: Any = None, covariates: Any = None, depth: Any = None) -> Self:
        """A copy that also knows the new cohorts of ``X``. The covariates' slopes stay."""
        X = dense(check_table(self, X, fitting=False))
        design, adapted = covariate_matrix(X, covariates, self.slopes_.shape[1]), copy(self)
        counts, reads = _counts(X, depth)
        for name, given in self._new_cohorts(X, cohort):
            # In the order of their values, so that each count gets the same noise in any file.
            rows = given[np.lexsort(np.hstack([counts[given], design[given]]).T)]
            predictors = self._predictors(design[rows], reads[rows])
            values = self._continuous(counts[np.ix_(rows, self.adjusted_)], reads[rows])
            offset = predictors @ self.odds_slopes_ if predictors.shape[1] else None
            alone = np.zeros(len(rows), int)
            odds = fit_presence(np.isfinite(values), alone, predictors[:, :0], offset)
            levels = fit_levels(values, predictors[:, : design.shape[1]], self.slopes_)
            adapted.cohorts_ = np.append(adapted.cohorts_, name)
            adapted.odds_ = np.vstack([adapted.odds_, odds])
            adapted.levels_ = np.vstack([adapted.levels_, levels[None]])
        return adapted

    def check_state(self) -> None:
        """Refuse stored arrays that the compiled matching would read past."""
        check_option(self, "variant", *VARIANTS)
        cohorts, features, columns = len(self.cohorts_), len(self.adjusted_), self.slopes_.shape[1]
        predictors = columns + (self.variant == "libsize")
        shapes = [
            (self.levels_, (cohorts, features, len(TAUS))),
            (self.slopes_, (features, columns, len(TAUS))),
            (self.odds_, (cohorts, features)),
            (self.odds_slopes_, (predictors, features)),
            (self.centre_, (predictors,)),
            (self.weight_, (predictors,)),
        ]
        if not (
            all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes)
            and self.reference_ in range(cohorts)
            and np.isin(self.adjusted_, np.arange(self.n_features_in_)).all()
        ):
            raise ValueError("its quantiles do not fit its cohorts and features")

    def _learn_scales(
        self, design: np.ndarray, reads: np.ndarray, groups: list[np.ndarray]
    ) -> None:
        used = np.concatenate(groups)
        kept = separable_columns(design, groups)
        # Depth that is the same throughout each cohort says nothing that the cohort does not.
        if self.variant == "libsize" and any(np.ptp(reads[rows]) for rows in groups):
            kept.append(design.shape[1])
        predictors = self._with_depth(design[used], reads[used])
        self.centre_, self.weight_ = predictors.mean(axis=0), np.zeros(predictors.shape[1])
        self.weight_[kept] = 1 / predictors[:, kept].std(axis=0)

    def _with_depth(self, design: np.ndarray, reads: np.ndarray) -> np.ndarray:
        return np.column_stack([design, reads]) if self.variant == "libsize" else design

    def _predictors(self, design: np.ndarray, reads: np.ndarray) -> np.ndarray:
        return (self._with_depth(design, reads) - self.centre_) * self.weight_

    def _continuous(self, counts: np.ndarray, reads: np.ndarray) -> np.ndarray:
        """What the quantiles are taken of, and NaN where the feature counts as absent."""
        if self.variant == "simple":
            return counts
        present = np.where(counts > 0, counts, np.nan)
        if self.variant == "libsize":
            return np.log(present / reads[:, None])
        return present + check_random_state(self.random_state).random_sample(counts.shape)

    def _match(
        self, counts: np.ndarray, design: np.ndarray, reads: np.ndarray, position: int
    ) -> np.ndarray:
        predictors, shift = self._predictors(design, reads), np.zeros(counts.shape)
        for predictor, slopes in zip(predictors.T, self.odds_slopes_, strict=True):
            shift += predictor[:, None] * slopes  # a matrix product would round by batch size
        source, reference = (
            (expit(self.odds_[cohort] + shift), self.levels_[cohort])
            for cohort in (position, self.reference_)
        )
        logs = self.variant == "libsize"
        unit = reads[:, None] if logs else 1.0
        covariates = np.ascontiguousarray(predictors[:, : design.shape[1]])
        matched = match_quantiles(counts / unit, covariates, self.slopes_, source, reference, logs)
        return np.rint(matched * unit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _counts(X: np.ndarray, depth: Any) -> tuple[np.ndarray, np.ndarray]:
    """A new table of counts, and each sample's reads."""
    if depth is None:
        if (X % 1).any():
            raise InputError(
                "ConQuR models read counts, and the table does not say how many reads were seen. "
                "Give a table of counts, or --depth COLUMN or --depth NUMBER for every sample."
            )
        return X.copy(), np.maximum(X.sum(axis=1), 1)
    reads = np.asarray(depth, dtype=float)
    check_consistent_length(X, reads)
    if not (np.isfinite(reads) & (reads >= 0)).all():
        raise InputError("ConQuR needs each sample's depth, as a number of reads.")
    if X.max() > 1.01:
        raise InputError(f"With a depth, ConQuR takes fractions, not values up to {X.max():.3g}.")
    return np.rint(X * reads[:, None]), np.maximum(reads, 1)
