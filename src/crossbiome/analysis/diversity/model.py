"""The terms that diversity is explained by."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.analysis.samples import group_names, outcome_values
from crossbiome.data.columns import fold
from crossbiome.data.errors import InputError, choose, listing
from crossbiome.data.outcome import CONTROL_NAMES
from crossbiome.data.study import Study
from crossbiome.stats.design import build_design
from crossbiome.stats.ecology.permutation import new_directions
from crossbiome.stats.linear import orthonormal

# Each level costs as much permutation time as a whole two-class test.
_MOST_LEVELS = 300


@dataclass(frozen=True, eq=False)
class Model:
    """``terms`` has a column for the cohort (if there are several), each covariate, the outcome.

    Attributes
    ----------
    classes
        The outcome's classes, the reference first; none for a numeric or absent outcome.
    """

    terms: pd.DataFrame
    cohort: str | None
    outcome: str | None
    classes: list[str]

    def within_cohort(self, rows: np.ndarray) -> pd.DataFrame:
        return self.terms.iloc[rows].drop(columns=self.cohort or [])


def define_model(study: Study, cohort: str | None, reference: str | None) -> Model:
    """Order the terms, and refuse an outcome that cannot be told from the others."""
    cohort = cohort if len(study.cohorts) > 1 else None
    terms = {} if cohort is None else {cohort: study.cohort}
    for name, values in study.covariates.items():
        if cohort is None or fold(name) != fold(cohort):
            terms[name] = values.to_numpy()
    classes = _reference_first(study, reference)
    outcome = None if study.outcome is None else study.outcome.column
    if outcome is not None:
        if fold(outcome) in map(fold, terms):
            raise InputError(
                f"{outcome!r} is the outcome, so it cannot also be --cohort or a covariate. "
                "Without --outcome, PERMANOVA tests the cohort and each covariate."
            )
        terms[outcome] = outcome_values(study)
    frame = pd.DataFrame(terms, index=range(len(study.y)))
    for name, values in frame.select_dtypes(exclude="number").items():
        if values.nunique() > _MOST_LEVELS:
            raise InputError(
                f"{name!r} has {values.nunique():,} different labels, such as "
                f"{listing(values.unique()[:4])}, and a term may have {_MOST_LEVELS}. If they "
                "name people, give the column as --subject."
            )
    if outcome is not None:
        design = build_design(frame, allow_collinear=True)
        own = design.positions(outcome)
        others = orthonormal(np.delete(design.matrix, own, axis=1))[0]
        if not new_directions(design.matrix[:, own], others).size:
            build_design(frame)  # raises, and names the terms
    return Model(frame, cohort, outcome, classes)


def _reference_first(study: Study, reference: str | None) -> list[str]:
    classes = group_names(study)
    if reference is not None:
        if not classes:
            raise InputError("--reference names a class of --outcome, and there are no classes.")
        variable, sign, level = str(reference).partition("=")
        named = sign and study.outcome and fold(variable) == fold(study.outcome.column)
        first = choose(level if named else str(reference), classes, "--reference class")
        return sorted(classes, key=lambda name: name != first)
    if len(classes) > 2:
        return sorted(classes, key=lambda name: fold(name) not in CONTROL_NAMES)
    return classes
