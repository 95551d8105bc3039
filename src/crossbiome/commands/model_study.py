"""From the arguments of ``train`` and ``evaluate`` to their Study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crossbiome.commands.loading import checked, design_of
from crossbiome.data.columns import column, fold, labels, tally
from crossbiome.data.conditions import named_labels
from crossbiome.data.dataset import Dataset
from crossbiome.data.outcome import Outcome
from crossbiome.data.study import Study, define_study, keep_where, require_columns
from crossbiome.data.units import compact
from crossbiome.errors import InputError
from crossbiome.io.load import load_dataset
from crossbiome.old_options import ReadOptions, pick, split_list
from crossbiome.options.declaring import Source


def load_model_table(table: Source, metadata: Source, options: Mapping[str, Any]) -> Dataset:
    dataset = load_dataset(table, metadata, **pick(options, ReadOptions))
    return replace(dataset, values=compact(dataset.values))  # every split copies it


def model_study(dataset: Dataset, options: Mapping[str, Any], **design: Any) -> Study:
    """A sample that lacks a predictor or a covariate stays; only ``protect`` needs every value."""
    for option in ("predictors", "covariates", "by"):
        require_columns(dataset, dict.fromkeys(split_list(options.get(option)), f"--{option}"))
    design = design_of(dataset, options) | design
    return checked(define_study(dataset, covariates=options.get("protect"), **design), options)


def with_other_diseases(
    dataset: Dataset, outcome: Outcome, options: Mapping[str, Any]
) -> Study | None:
    """The study in which those diseases count as controls, if any are named."""
    if not (given := options.get("other_diseases")):
        return None
    others = named_labels(dataset.metadata, outcome.column, given, "--other-diseases")
    sheet = keep_where(dataset, options.get("where")).metadata
    values = labels(column(sheet, outcome.column, "--outcome")).dropna()
    spare = values[~values.map(fold).isin([*map(fold, (*outcome.case, *outcome.control))])]
    for name in others:
        if fold(name) not in set(spare.map(fold)):
            raise InputError(
                f"--other-diseases: {name!r} is not among the values of {outcome.column!r} that "
                f"are neither case nor control ({tally(spare)}). For samples in another table, "
                "use train, and then predict --by."
            )
    return model_study(
        dataset, options, outcome=replace(outcome, control=(*outcome.control, *others))
    )
