"""What all batch corrections share: which cohorts they learn, and when."""

import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length

from crossbiome.errors import InputError, counted, listing, suggestion
from crossbiome.preprocess.checks import check_number, check_option
from crossbiome.preprocess.step import Sees

log = logging.getLogger("crossbiome")

_UNNAMED = ""


class CohortStep(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Learns something of each of its ``cohorts_``, and returns other samples as they are.

    A cohort of one sample takes no part in `fit`.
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
                log.warning(
                    "Cohort %r is not corrected: it has %s, and adapting needs %d.",
                    name, counted(len(rows), "sample"), self.min_samples,
                )  # fmt: skip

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
