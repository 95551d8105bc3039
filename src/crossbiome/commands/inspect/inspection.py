"""What was read, and what would spoil an analysis of it."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.cohorts.checks import class_counts, study_warnings
from crossbiome.cohorts.design import describe_design, find_design
from crossbiome.cohorts.duplicates import find_pairs, link_pairs
from crossbiome.cohorts.levels import TwoDesignsError
from crossbiome.commands.inspect.words import inspection_text
from crossbiome.data.columns import column, labels, typed
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import journal, new_journal, noted
from crossbiome.data.outcome import Outcome
from crossbiome.data.study import Study, define_study
from crossbiome.data.units import stored_values
from crossbiome.errors import InputError, counted, listing

_VALUES_SHOWN = 6
_NO_TABLE = {
    "metadata": "This is a sample sheet. Give it after its feature table to check both.",
    "taxonomy": "This is a taxonomy file. Give it as --taxonomy, with its feature table.",
}


@dataclass(frozen=True, repr=False)
class Inspection:
    """Facts about a table and its metadata, as plain values. Print it to read it.

    Attributes
    ----------
    samples, features
        How many were read and matched with the metadata.
    samples_used
        How many an analysis with the same options would use.
    provenance
        What the reader recorded, such as the rank, the database and each file's digest.
    design
        The columns of the ``cohort``, the ``levels`` of grouping, the independent ``unit`` and
        any ``confounders``, with a ``summary`` in words.
    left_out
        The reason for each sample id that is not used.
    notes
        What was assumed or set aside.
    """

    format: str
    samples: int
    features: int
    units: str | None = None
    samples_used: int | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    first_samples: list[str] = field(default_factory=list)
    first_features: list[str] = field(default_factory=list)
    columns: list[dict[str, Any]] = field(default_factory=list)
    outcome: str | None = None
    design: dict[str, Any] = field(default_factory=dict)
    cohorts: list[dict[str, Any]] = field(default_factory=list)
    duplicates: list[dict[str, Any]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON, with the provenance at the top level."""
        facts = dict(vars(self))
        provenance = facts.pop("provenance")
        return facts | {name: value for name, value in provenance.items() if name not in facts}

    def __repr__(self) -> str:
        return inspection_text(self.to_dict())


def inspect_dataset(dataset: Dataset, duplicates: str | None = None, **design: Any) -> Inspection:
    """``design`` holds the keywords of `define_study`."""
    kind = dataset.provenance.get("format", "table")
    basics = Inspection(
        format=kind,
        samples=len(dataset.samples),
        features=len(dataset.features),
        provenance=dataset.provenance,
        first_samples=list(map(str, dataset.samples[:3])),
        first_features=list(map(str, dataset.features[:3])),
        columns=_describe_columns(dataset.metadata),
    )
    if kind in _NO_TABLE:
        return replace(basics, notes=[_NO_TABLE[kind]])

    totals = dataset.values.sum(axis=1)
    empty = dataset.samples[(totals == 0) & dataset.units.is_abundance]
    if len(empty):
        dataset = dataset.noting(
            f"Nothing was classified in {counted(len(empty), 'empty sample')}: "
            f"{listing(empty, 6)}. Every analysis leaves such samples out.",
            warning=True,
        )
    notes = list(dataset.notes)
    facts: dict[str, Any] = {"samples_used": 0, "left_out": dataset.left_out}
    if len(empty) < len(dataset.samples):
        study = _define(dataset, design)
        try:
            study = find_design(study, design["cohort"], design.get("subject"))
        except TwoDesignsError as error:
            noted(str(error), warning=True)
        pairs = find_pairs(study, duplicates)
        notes = [*link_pairs(study, pairs).dataset.notes, *study_warnings(study)]
        facts = _study_facts(study, pairs[pairs["linked"]])
    notes = list(dict.fromkeys([*notes, *journal().notes]))
    return replace(
        basics,
        units=str(dataset.units),
        values=_value_facts(dataset, totals),
        warnings=[note.text for note in notes if note.warning],
        notes=[note.text for note in notes if not note.warning],
        **facts,
    )


def _describe_columns(metadata: pd.DataFrame) -> list[dict[str, Any]]:
    """Each column's missing values, and its range or commonest labels."""
    described = []
    for name in metadata.columns:
        values = labels(column(metadata, name, "metadata"))
        parsed, counts = _as_numbers(metadata, name), Counter(sorted(values.dropna()))
        facts = {"name": name, "missing": int(values.isna().sum()), "distinct": len(counts)}
        if parsed is not None and len(counts) > _VALUES_SHOWN:
            described.append(facts | {"range": [float(parsed.min()), float(parsed.max())]})
        else:
            described.append(facts | {"commonest": dict(counts.most_common(_VALUES_SHOWN))})
    return described


def _as_numbers(metadata: pd.DataFrame, name: str) -> pd.Series | None:
    """The column's numbers, if an analysis would read it so. Looking leaves no note."""
    with new_journal(), suppress(InputError):
        read = typed(column(metadata, name, "metadata"))
        return read if read.dtype == float else None
    return None


def _define(dataset: Dataset, design: dict[str, Any]) -> Study:
    """The study, asking less than an analysis does: no case need be named."""
    metadata, design = dataset.metadata, {"subject": "none"} | design
    if design.get("outcome") and not (design.get("case") or design.get("control")):
        values = labels(column(metadata, design["outcome"], "--outcome"))
        if 0 < values.nunique() <= 2:
            classes = tuple(sorted(values.dropna().unique()))
            design["outcome"] = Outcome(str(values.name), "multiclass", classes=classes)
    return define_study(dataset, **design)


def _value_facts(dataset: Dataset, totals: np.ndarray) -> dict[str, Any]:
    values = dataset.values
    if dataset.features.empty:
        return {}
    stored = stored_values(values)
    extremes = stored if np.isnan(stored).any() else [values.min(), values.max()]
    facts: dict[str, Any] = {
        "smallest": float(np.nanmin(extremes)),
        "largest": float(np.nanmax(extremes)),
        "share_of_zeros": float(1 - np.count_nonzero(stored) / np.prod(values.shape)),
    }
    if dataset.units.is_abundance:
        facts["sample_totals"] = np.quantile(totals, [0, 0.5, 1]).tolist()
    if dataset.unclassified is not None and dataset.unclassified.any():
        unclassified = dataset.unclassified.sum()
        facts["share_unclassified"] = float(unclassified / (unclassified + totals.sum()))
    return facts


def _study_facts(study: Study, pairs: pd.DataFrame) -> dict[str, Any]:
    dataset, classes = study.dataset, class_counts(study)
    cohorts, nonzero = [], dataset.values != 0
    for name in study.cohorts:
        rows = np.flatnonzero(study.cohort == name)
        present = nonzero[rows].sum(axis=0)
        cohort = {"cohort": name, "samples": len(rows), "subjects": len(set(study.subject[rows]))}
        cohort["features"] = int(np.count_nonzero(present))
        cohorts.append(
            cohort | ({} if classes is None else {"classes": classes.loc[name].to_dict()})
        )
    duplicates = [
        {
            "samples": [str(dataset.samples[first]), str(dataset.samples[second])],
            "cohorts": [study.cohort[first], study.cohort[second]],
            "same_subject": bool(study.subject[first] == study.subject[second]),
            "distance": distance,
        }
        for first, second, distance in zip(
            pairs["first"], pairs["second"], pairs["distance"], strict=True
        )
    ]
    return {
        "samples_used": len(dataset.samples),
        "outcome": None if study.outcome is None else str(study.outcome),
        "design": study.design.described() | {"summary": describe_design(study)},
        "cohorts": cohorts,
        "duplicates": duplicates,
        "left_out": dataset.left_out,
    }
