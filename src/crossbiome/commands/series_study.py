"""From the user's arguments to time series, for `longitudinal` and `simulate series`."""

from collections.abc import Mapping
from typing import Any

from crossbiome.commands.loading import design_of
from crossbiome.data.columns import column
from crossbiome.data.study import define_study, keep_where
from crossbiome.errors import InputError
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.longitudinal.preparation import Series, prepare_series, without_empty_visits
from crossbiome.old_options import ReadOptions, pick
from crossbiome.options.declaring import Source


def load_series(
    table: Source, metadata: Source, options: Mapping[str, Any], *, time: str | None,
    min_prevalence: float, outcome_feature: str | None = None,
    covariates: list[str] | str | None = None,
) -> Series:  # fmt: skip
    """Like samples are not linked as duplicates here: successive visits are often alike."""
    if not time:
        raise InputError("Name the column of times, which may be numbers or dates, with --time.")
    with limit_threads(options.get("threads")):
        dataset = load_dataset(table, metadata, **pick(options, ReadOptions))
    design = design_of(dataset, options)
    dataset = without_empty_visits(keep_where(dataset, design.pop("where", None)), time)
    if (name := design.get("outcome")) is not None:
        values = column(dataset.metadata, name, "--outcome").dropna()
        if values.nunique() == 1:
            raise InputError(
                f"The response is constant: column {name!r} holds only {values.iloc[0]!r}, so "
                "nothing can drive it. Check --outcome and --where."
            )
    study = define_study(dataset, covariates=covariates, **design)
    subject = options.get("subject")
    if subject is not None and subject.casefold() == "none" and subject not in dataset.metadata:
        subject = None
    return prepare_series(
        study, time=time, subject=subject, outcome_feature=outcome_feature,
        min_prevalence=min_prevalence,
    )  # fmt: skip
