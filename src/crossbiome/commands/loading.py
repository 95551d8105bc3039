"""The first half of every command: from the user's arguments to a Study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crossbiome.cohorts.checks import study_warnings
from crossbiome.cohorts.duplicates import link_duplicates
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import journal, noted
from crossbiome.data.study import Study, define_study
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.old_options import ReadOptions, pick
from crossbiome.options.declaring import Source


def load_study(
    table: Source,
    metadata: Source,
    options: Mapping[str, Any],
    *,
    covariates: list[str] | str | None = None,
) -> Study:
    """Read the inputs, keep the samples that the options describe, and check them."""
    with limit_threads(options.get("threads")):
        dataset = load_dataset(table, metadata, **pick(options, ReadOptions))
        study = define_study(dataset, covariates=covariates, **design_of(dataset, options))
        return checked(study, options)


def columns_used(options: Mapping[str, Any]) -> list[str]:
    return [
        options[name] for name in ("outcome", "event", "cohort", "subject") if options.get(name)
    ]


def design_of(dataset: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `define_study`. A manifest's cohorts count unless others are named."""
    names = ("outcome", "case", "control", "classes", "event", "cohort", "subject", "where")
    given = {name: options[name] for name in names if options.get(name) is not None}
    return {"cohort": dataset.provenance.get("cohort_column")} | given


def checked(study: Study, options: Mapping[str, Any]) -> Study:
    """With duplicate samples made one subject, and a warning of all that could spoil a result."""
    journal().left_out.update(study.dataset.left_out)
    warnings = [noted(note.text, warning=note.warning) for note in study_warnings(study)]
    study = link_duplicates(study, options.get("duplicates"))
    notes = (*study.dataset.notes, *warnings)
    return replace(study, dataset=replace(study.dataset, notes=notes, finest=None))
