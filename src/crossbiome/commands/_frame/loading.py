"""From a command's options to its Study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crossbiome.cohorts.checks import study_warnings
from crossbiome.cohorts.duplicates import link_duplicates
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import journal, noted
from crossbiome.data.study import Study, define_study
from crossbiome.io.load import read_dataset
from crossbiome.options.studies import SampleOptions, TableInputs

_DESIGN = ("outcome", "case", "control", "classes", "event", "cohort", "subject", "where")


def load_study(
    options: SampleOptions,
    dataset: Dataset | None = None,
    *,
    covariates: Sequence[str] = (),
    **design: Any,
) -> Study:
    """Keep the samples that the options describe, and check them.

    Parameters
    ----------
    dataset
        By default the options' ``table`` and ``metadata`` are read.
    covariates
        Columns that every sample must have.
    **design
        Keywords of `define_study`, in place of the options of those names.
    """
    if dataset is None:
        assert isinstance(options, TableInputs)
        dataset = read_dataset(options.table, options.metadata, options)
    design = design_of(dataset, options) | design
    study = define_study(dataset, covariates=list(covariates), **design)
    journal().left_out.update(study.dataset.left_out)
    warnings = [noted(note.text, warning=note.warning) for note in study_warnings(study)]
    study = link_duplicates(study, options.duplicates)
    notes = (*study.dataset.notes, *warnings)
    return replace(study, dataset=replace(study.dataset, notes=notes, finest=None))


def design_of(dataset: Dataset, options: SampleOptions) -> dict[str, Any]:
    """The keywords of `define_study`. A manifest's cohorts count unless others are named."""
    given = {name: value for name, value in options.given().items() if name in _DESIGN}
    return {"cohort": dataset.provenance.get("cohort_column")} | given
