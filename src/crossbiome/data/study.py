"""A dataset cut to the samples of one question, with their outcome, cohort and subject."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossbiome.data.columns import column, fold, labels, tally, typed
from crossbiome.data.conditions import meets
from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, counted, listing
from crossbiome.data.outcome import Outcome, define_classes, define_outcome, define_survival
from crossbiome.options import split_list

ONE_COHORT = "all"
# Result tables use these in place of a cohort's name.
_RESERVED_COHORTS = ("mean", "pooled")
# A column such as patient = yes/no is a label, not an identity.
_NO_IDENTITIES = frozenset(
    {"yes", "no", "y", "n", "true", "false", "0", "1", "case", "control", "patient", "healthy",
     "donor", "recipient"}
)  # fmt: skip
_PLACEHOLDER = re.compile(r"todo|tb[ad]|unknown|unk|none|nd|n\.[ad]\.?|anonymous|-9+|\W+")
_SUBJECT_COLUMN = re.compile(
    r"(host[\W_]?)?(subject|patient|participant|individual|person|donor)([\W_]?id)?", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Study:
    """Every array has one entry for each sample of ``dataset``.

    Attributes
    ----------
    y
        The response as ``outcome`` encodes it; NaN throughout where there is no outcome.
    cohort
        Cohort names.
    subject
        Integer codes; samples with the same code are not independent.
    covariates
        Float or label columns, without missing values.
    """

    dataset: Dataset
    outcome: Outcome | None
    y: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    covariates: pd.DataFrame

    @property
    def cohorts(self) -> list[str]:
        return sorted(set(self.cohort))

    @property
    def has_repeats(self) -> bool:
        return len(np.unique(self.subject)) < len(self.subject)

    def take(self, rows: np.ndarray) -> Study:
        """The samples at these positions."""
        return replace(
            self,
            dataset=self.dataset.take(rows),
            y=self.y[rows],
            cohort=self.cohort[rows],
            subject=self.subject[rows],
            covariates=self.covariates.iloc[rows],
        )

    def require_outcome(self, command: str) -> Outcome:
        if self.outcome is None:
            raise InputError(f"{command} needs --outcome, the metadata column to predict.")
        return self.outcome

    @property
    def response(self) -> np.ndarray:
        """``y``; for survival, samples x (time, event)."""
        if self.outcome is None or not self.outcome.event:
            return self.y
        events = column(self.dataset.metadata, self.outcome.event, "--event")
        return np.column_stack([self.y, self.outcome.events(events)])


def define_study(
    dataset: Dataset,
    *,
    outcome: str | Outcome | None = None,
    case: list[str] | str | None = None,
    control: list[str] | str | None = None,
    cohort: str | None = None,
    subject: str | None = None,
    classes: list[str] | str | None = None,
    event: str | None = None,
    covariates: list[str] | str | None = None,
    where: list[str] | str | None = None,
) -> Study:
    """Keep the samples that the options describe; ``dataset.left_out`` says why the rest went."""
    dataset = keep_where(dataset, where)
    if dataset.units.is_abundance:
        dataset = dataset.without(dataset.values.sum(axis=1) == 0, "nothing was classified")

    if isinstance(outcome, str):
        values = column(dataset.metadata, outcome, "--outcome")
        if (classes and (case or control or event)) or (event and control):
            raise InputError("Give one of --classes, --event and --control, but not several.")
        if event:
            events = column(dataset.metadata, event, "--event")
            outcome = define_survival(values, events, split_list(case))
        elif classes:
            outcome = define_classes(values, split_list(classes))
        else:
            outcome = define_outcome(values, split_list(case), split_list(control))
    elif outcome is None and (case or control):
        raise InputError("--case and --control need --outcome, the column that holds them.")
    needed = dict.fromkeys(split_list(covariates), "--covariates")
    if outcome is not None:
        dataset = _with_outcome(dataset, outcome)
    for name, option in ({cohort: "--cohort"} | needed if cohort else needed).items():
        missing = column(dataset.metadata, name, option).isna().to_numpy()
        dataset = dataset.without(missing, f"{name} is missing")
    _require_samples(dataset)

    dataset, subjects = _subjects(dataset, subject)
    metadata = dataset.metadata
    y = np.full(len(metadata), np.nan)
    if outcome is not None:
        y = outcome.encode(column(metadata, outcome.column, "--outcome"))
    terms = {name: typed(column(metadata, name, "--covariates")) for name in needed}
    return Study(
        dataset, outcome, y, cohort_names(metadata, cohort), subjects,
        pd.DataFrame(terms, index=metadata.index),
    )  # fmt: skip


def keep_where(dataset: Dataset, where: list[str] | str | None) -> Dataset:
    """The samples that meet every condition."""
    conditions = [where] if isinstance(where, str) else where or []
    metadata = dataset.metadata
    for condition in conditions:
        failing = pd.Series(~meets(metadata, condition), index=metadata.index)
        dataset = dataset.without(failing[dataset.samples].to_numpy(), f"does not meet {condition}")
    _require_samples(dataset)
    return dataset


def _with_outcome(dataset: Dataset, outcome: Outcome) -> Dataset:
    values = labels(column(dataset.metadata, outcome.column, "--outcome"))
    unused = np.isnan(outcome.encode(values))
    reasons = f"{outcome.column} is " + values[unused].fillna("missing").astype(str)
    kept = dataset.take(np.flatnonzero(~unused)) if unused.any() else dataset
    kept = replace(kept, left_out=dataset.left_out | reasons.to_dict())
    if not outcome.event:
        return kept
    unknown = np.isnan(outcome.events(column(kept.metadata, outcome.event, "--event")))
    return kept.without(unknown, f"{outcome.event} is missing")


def _require_samples(dataset: Dataset) -> None:
    if dataset.samples.empty:
        reasons = tally(pd.Series(dataset.left_out))
        raise InputError(f"No sample is left to analyse. The reasons are {reasons}.")


def cohort_names(metadata: pd.DataFrame, name: str | None) -> np.ndarray:
    if name is None:
        return np.full(len(metadata), ONE_COHORT, dtype=object)
    names = labels(column(metadata, name, "--cohort"))
    if names.isin(_RESERVED_COHORTS).any():
        raise InputError(
            f"--cohort: results use {listing(_RESERVED_COHORTS)} for their summary rows, so "
            f"rename that cohort in column {name!r}."
        )
    return names.to_numpy(dtype=object)


def _subjects(dataset: Dataset, name: str | None) -> tuple[Dataset, np.ndarray]:
    """Subject codes. Unless told otherwise, an evident subject column with repeats is used."""
    metadata = dataset.metadata
    if name is None:
        for candidate in filter(_SUBJECT_COLUMN.fullmatch, metadata.columns):
            people = _people(metadata, candidate).dropna()
            if people.duplicated().any() and not set(people.map(fold)) <= _NO_IDENTITIES:
                name = candidate
                dataset = dataset.noting(
                    f"Column {name!r} shows {counted(len(people), 'sample')} from "
                    f"{counted(people.nunique(), 'subject')}, so it is used as --subject. "
                    "Give --subject none if they are unrelated."
                )
                break
    if name is None or (name.casefold() == "none" and name not in metadata):
        return dataset, np.arange(len(metadata))
    codes, _ = pd.factorize(_people(metadata, name), sort=True)
    blank = codes < 0
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return dataset, codes


def _people(metadata: pd.DataFrame, name: str) -> pd.Series:
    """Subject ids. A placeholder such as "unknown" is as good as a blank."""
    people = labels(column(metadata, name, "--subject"))
    return people.mask([_PLACEHOLDER.fullmatch(fold(person)) is not None for person in people])
