"""The first half of every command: from the user's arguments to a Study."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crossbiome.analysis.checks import study_warnings
from crossbiome.analysis.duplicates import link_duplicates
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.data.study import Study, define_study
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import Source, load_dataset
from crossbiome.options import ReadOptions, StudyOptions, pick

log = logging.getLogger("crossbiome")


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
        return checked(define_study(dataset, covariates=covariates, **design_of(dataset, options)))


def columns_used(options: Mapping[str, Any]) -> list[str]:
    return [
        options[name] for name in ("outcome", "event", "cohort", "subject") if options.get(name)
    ]


def design_of(dataset: Dataset, options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `define_study`. A manifest's cohorts count unless others are named."""
    design = (
        pick(options, StudyOptions) | {k: options.get(k) for k in ("classes", "event")}
    ).items()
    given = {k: v for k, v in design if v is not None and k not in ReadOptions.__annotations__}
    return {"cohort": dataset.provenance.get("cohort_column")} | given


def checked(study: Study) -> Study:
    """With duplicate samples made one subject, and a warning of all that could spoil a result."""
    warnings = study_warnings(study)
    study = link_duplicates(study)
    notes = (*study.dataset.notes, *warnings)
    return replace(study, dataset=replace(study.dataset, notes=notes, finest=None))


def announce(notes: Iterable[Note]) -> None:
    """Log notes. Python shows the warnings by default; the command line shows all."""
    for note in notes:
        log.log(logging.WARNING if note.warning else logging.INFO, "%s", note.text)
