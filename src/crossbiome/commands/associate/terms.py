"""From the names that the user gave to the metadata columns that are tested and adjusted for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.data.columns import column, fold, read_column, require_numbers, tally
from crossbiome.data.journal import Note
from crossbiome.data.outcome import CONTROL_NAMES
from crossbiome.data.study import Study
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.sheets.covariate_files import Covariates, reference_share
from crossbiome.stats.regression.design import parse_references

FEWEST_SUBJECTS = 5
"""Needed in a level of a term, and among those who have a feature."""


@dataclass(frozen=True, eq=False)
class Term:
    """Columns that are tested together.

    Attributes
    ----------
    values
        Floats or labels for each of the study's samples; missing where a sample is not used.
    references
        For each column of labels, the level that the others are compared with.
    share
        For proportions, the one that is left out because it follows from the others.
    """

    name: str
    values: pd.DataFrame
    references: dict[str, str]
    share: str = ""


def term_columns(names: list[str], joined: Covariates) -> dict[str, list[str]]:
    """Each term's columns: its own, those of a covariate file of that name, or ``a+b+c``."""
    known = set(map(fold, joined.metadata.columns))
    files = {fold(name): columns for name, columns in joined.groups.items()}
    terms = {}
    for name in names:
        wanted = [name] if fold(name) in known else files.get(fold(name)) or name.split("+")
        columns = _spelt(joined.metadata, wanted, "--terms")
        terms[columns[0] if len(wanted) == 1 else name] = columns
    return terms


def covariate_columns(
    names: list[str], joined: Covariates, terms: dict[str, list[str]]
) -> tuple[list[str], list[Note]]:
    """Those named, and all of the covariate files but the terms. Proportions lose their largest."""
    metadata, tested = joined.metadata, {name for group in terms.values() for name in group}
    named = _spelt(metadata, names, "--covariates")
    untested = [name for name in joined.columns if name not in tested]
    columns, notes = list(dict.fromkeys(named + untested)), []
    for group in (named, *joined.groups.values()):
        free = [name for name in group if name in columns and name not in tested]
        share = reference_share(metadata, group)
        if share is not None and share not in free:
            # A tested share needs another to be the reference.
            rest = [name for name in free if _is_share(metadata, name, group)]
            means = {name: require_numbers(column(metadata, name, "")).mean() for name in rest}
            share = max(means, key=means.__getitem__, default=None)
        if share in columns:
            columns.remove(str(share))
            notes.append(Note(f"{share!r} follows from the other proportions, so it is left out."))
    return columns, notes


def _is_share(metadata: pd.DataFrame, name: str, group: list[str]) -> bool:
    """Whether a column is one of those that make up the group's whole."""
    return reference_share(metadata, [other for other in group if other != name]) is None


def _spelt(metadata: pd.DataFrame, names: list[str], option: str) -> list[str]:
    spelt = (
        name if name in metadata else str(column(metadata, name, option).name)
        for name in map(str.strip, names)
    )
    return list(dict.fromkeys(spelt))


def define_terms(
    study: Study, columns: dict[str, list[str]], reference: list[str]
) -> tuple[list[Term], pd.DataFrame, list[Note]]:
    """The terms, and the covariates. Numbers that are given a reference level become labels."""
    metadata, notes = study.dataset.metadata, list[Note]()
    names = dict.fromkeys(name for group in columns.values() for name in group)
    unread = [name for name in names if name not in study.covariates]
    frame = study.covariates.assign(
        **{name: read_column(metadata, name, "--terms") for name in unread}
    )
    references = parse_references(reference, frame)
    for name in references:
        if pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].map("{:.15g}".format, na_action="ignore").astype(object)
            references[name] = f"{float(references[name]):.15g}"
    terms = []
    for term, group in columns.items():
        share = reference_share(metadata, group) if len(group) > 1 else None
        values = frame[group].dropna().reindex(frame.index).drop(columns=share or [])
        chosen = {}
        for name in values:
            if not pd.api.types.is_numeric_dtype(values[name]) and values[name].notna().any():
                chosen[name] = references.get(name) or _default_reference(
                    values[name], study.subject
                )
                notes += _check_levels(values[name], study.subject, references.get(name))
        terms.append(Term(term, values, chosen, share or ""))
    return terms, frame[study.covariates.columns], notes


def rare_levels(labels: pd.Series, subject: np.ndarray) -> list[str]:
    """The levels that have too few subjects."""
    codes, levels = pd.factorize(labels, sort=True)
    pairs = np.unique((subject * len(levels) + codes)[codes >= 0])
    return levels[np.bincount(pairs % len(levels)) < FEWEST_SUBJECTS].tolist()


def _default_reference(labels: pd.Series, subject: np.ndarray) -> str:
    """An evident control; else the first of two levels by alphabet, or the commonest of more."""
    counts = labels.value_counts()
    rare = rare_levels(labels, subject)
    levels = sorted(counts.index.difference(rare).tolist() or rare, key=fold)
    if len(evident := [level for level in levels if fold(level) in CONTROL_NAMES]) == 1:
        return evident[0]
    return levels[0] if len(levels) == 2 else max(levels, key=counts.__getitem__)


def _check_levels(labels: pd.Series, subject: np.ndarray, reference: str | None) -> list[Note]:
    rare = rare_levels(labels, subject)
    if reference in rare:
        raise InputError(
            f"--reference: {reference!r} has fewer than {FEWEST_SUBJECTS} subjects. The levels of "
            f"{labels.name!r} are {tally(labels)}."
        )
    if not rare:
        return []
    text = (
        f"The test of {labels.name!r} leaves out {counted(labels.isin(rare).sum(), 'sample')} in "
        f"levels with fewer than {FEWEST_SUBJECTS} subjects: {listing(rare, 6)}."
    )
    return [Note(text, warning=True)]
