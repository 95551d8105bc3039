"""One term's model in one cohort: its samples and columns, or the reason why there is none."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.cohorts.depth import CohortDesign
from crossbiome.commands.associate.terms import FEWEST_SUBJECTS, Term, rare_levels
from crossbiome.errors import InputError, listing
from crossbiome.stats.groups import has_repeats
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import independent_columns, orthonormal
from crossbiome.stats.regression.sandwich import Clusters, find_clusters

# A column with less than this share of its spread unexplained repeats the others.
_REDUNDANT = 3e-5
_SAMPLES_A_COEFFICIENT = 3
_MOST_LEVELS = 200


@dataclass(frozen=True, eq=False)
class NullDesign:
    """Samples with their covariates, standardised and of full rank. Terms share one if they can.

    Attributes
    ----------
    basis
        Orthonormal columns that span the covariates.
    redundant
        The covariates with a column that follows from earlier ones, and so was dropped.
    """

    rows: np.ndarray
    covariates: np.ndarray
    basis: np.ndarray
    redundant: list[str]


@dataclass(frozen=True, eq=False)
class TermDesign:
    """A term that can be tested.

    Attributes
    ----------
    columns
        Samples x standardised columns; ``spread`` is what each was divided by.
    places
        The position of each column among those that the term has in the whole study, or -1 where
        its coefficient has another meaning here.
    clusters, repeated
        The subjects, if any model needs them, and whether one has several samples.
    inflation
        The largest factor by which the covariates raise the variance of an effect.
    """

    null: NullDesign
    columns: np.ndarray
    spread: np.ndarray
    places: np.ndarray
    clusters: Clusters | None
    repeated: bool
    inflation: float

    def unstandardised(self) -> CohortDesign:
        """For its samples alone. Counted from their least value, levels are 0 and 1 again."""
        tested = np.round((self.columns - self.columns.min(axis=0)) * self.spread, 12)
        covariates = np.column_stack([np.ones(len(tested)), self.null.covariates])
        return CohortDesign(np.arange(len(tested)), covariates, tested)


class TermDesigns:
    """Makes each term's design in any subset of a study's samples."""

    def __init__(self, covariates: pd.DataFrame, subject: np.ndarray, *, robust: bool) -> None:
        _require_few_levels(covariates, "--covariates")
        design = build_design(covariates, allow_collinear=True)
        self.matrix, self.owners = design.matrix[:, 1:], np.array(design.terms[1:], dtype=object)
        self.subject, self.robust = subject, robust
        self._nulls: dict[bytes, NullDesign] = {}

    def contrasts(self, term: Term) -> pd.DataFrame:
        """The ``level`` and ``reference`` of each of a term's effects, by its column's name."""
        values = term.values.iloc[self.usable(term, np.arange(len(self.subject)))]
        _require_few_levels(values, "--terms")
        found = {}
        for name in values:
            if name in term.references:
                reference, prefix = term.references[name], f"{name}: " * (values.shape[1] > 1)
                for level in sorted(set(values[name]) - {reference}, key=str.casefold):
                    found[f"{name}[{level}]"] = (prefix + level, reference)
            else:
                found[name] = (name if values.shape[1] > 1 or term.share else "", term.share)
        return pd.DataFrame(list(found.values()), list(found), ["level", "reference"], dtype=object)

    def usable(self, term: Term, rows: np.ndarray) -> np.ndarray:
        """Those of these samples that have the term, in a level that is not rare among them."""
        rows = rows[term.values.notna().to_numpy().all(axis=1)[rows]]
        for name in term.references:
            labels = term.values[name].iloc[rows]
            rows = rows[~labels.isin(rare_levels(labels, self.subject[rows]))]
        return rows

    def design(self, term: Term, rows: np.ndarray, contrasts: pd.Index) -> TermDesign | str:
        """The design in samples that are `usable`, or why there is none."""
        subject, values = self.subject[rows], term.values.iloc[rows]
        if len(np.unique(subject)) < 2 * FEWEST_SUBJECTS:
            return "too few subjects have the term, in levels that are not rare"
        coded = build_design(values, references=term.references, allow_collinear=True)
        varied = [
            i for i, v in enumerate(coded.matrix.T) if _unusual(v, subject) >= FEWEST_SUBJECTS
        ]
        if not varied:
            return (
                f"the term is the same in all subjects, or all but {FEWEST_SUBJECTS - 1} or fewer"
            )
        null = self._null(rows, ~np.isin(self.owners, [*values.columns, term.share]))
        if len(rows) < _SAMPLES_A_COEFFICIENT * (1 + null.covariates.shape[1] + len(varied)):
            return f"fewer than {_SAMPLES_A_COEFFICIENT} samples for each coefficient"

        columns, spread = _standardised(coded.matrix[:, varied])
        unexplained = columns - null.basis @ (null.basis.T @ columns)
        unexplained[:, unexplained.std(axis=0) < _REDUNDANT] = 0
        kept = independent_columns(unexplained, _REDUNDANT)
        if not kept:
            return "the term follows from the covariates"
        places = contrasts.get_indexer([coded.columns[i] for i in varied])
        places[np.isnan(orthonormal(unexplained)[1]).any(axis=1)] = -1
        for name, reference in coded.references.items():
            if reference != term.references[name]:
                places[[coded.terms[i] == name for i in varied]] = -1
        columns, unexplained, clusters = columns[:, kept], unexplained[:, kept], None
        if (repeated := has_repeats(subject)) or self.robust:
            clusters = find_clusters(subject, null.covariates, columns)
            if clusters.df < FEWEST_SUBJECTS:
                return "too few subjects for the model"
        inflation = np.diag(np.linalg.inv(unexplained.T @ unexplained)) / np.diag(
            np.linalg.inv(columns.T @ columns)
        )
        return TermDesign(
            null=null,
            columns=columns,
            spread=spread[kept],
            places=places[kept],
            clusters=clusters,
            repeated=repeated,
            inflation=inflation.max(),
        )

    def _null(self, rows: np.ndarray, wanted: np.ndarray) -> NullDesign:
        key = wanted.tobytes() + rows.tobytes()
        if key not in self._nulls:
            matrix = self.matrix[rows]
            wanted = wanted & (np.ptp(matrix, axis=0) > 0)
            columns = _standardised(matrix[:, wanted])[0]
            kept = independent_columns(columns, _REDUNDANT)
            redundant = list(dict.fromkeys(np.delete(self.owners[wanted], kept)))
            columns = columns[:, kept]
            self._nulls[key] = NullDesign(rows, columns, np.linalg.qr(columns)[0], redundant)
        return self._nulls[key]


def _require_few_levels(frame: pd.DataFrame, option: str) -> None:
    for name, values in frame.items():
        if not pd.api.types.is_numeric_dtype(values) and values.nunique() > _MOST_LEVELS:
            raise InputError(
                f"{option}: {name!r} has {values.nunique():,} labels ({listing(values.unique(), 3)}"
                f"), and the limit is {_MOST_LEVELS}. Merge them, write numbers plainly, or give "
                "people with --subject."
            )


def _unusual(values: np.ndarray, subject: np.ndarray) -> int:
    """How many subjects differ from the middle value."""
    return len(np.unique(subject[values != np.sort(values)[len(values) // 2]]))


def _standardised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = matrix.std(axis=0)
    return (matrix - matrix.mean(axis=0)) / spread, spread
