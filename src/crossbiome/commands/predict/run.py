"""``predict``: score new samples."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, inputs_of, record_result, save
from crossbiome.data.columns import labels, read_column
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note, announce
from crossbiome.data.study import cohort_names, keep_where
from crossbiome.errors import InputError, check_options, listing
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.io.output.atomic import check_file_target, new_file
from crossbiome.io.output.result import Result
from crossbiome.io.output.tidy import write_tidy
from crossbiome.model_options import PredictOptions
from crossbiome.models.explain.ensembles import require_explainable
from crossbiome.models.explain.tables import explanation_tables
from crossbiome.models.saved.decision import check_share
from crossbiome.models.saved.model import Model
from crossbiome.models.saved.model_file import load_model
from crossbiome.models.saved.prediction import Prediction
from crossbiome.old_options import ReadOptions, pick, split_list
from crossbiome.options.declaring import Source


@command
def predict(
    model: Model | Path | str,
    table: Source = None,
    metadata: Source = None,
    *,
    out: Path | str | None = None,
    **options: Unpack[PredictOptions],
) -> pd.DataFrame:
    """Score samples with a trained model.

    Features are matched by name and units are converted. A sample gets the same score alone as
    in a larger table, unless the model has a step that declares ``sees = features``. What a
    table could not measure is not taken for zero, and a call that depends on it is not made.

    Parameters
    ----------
    model
        What `train` returned, or its file.
    table, metadata
        As for `load_dataset`. Metadata is needed only for a model with predictors, and for
        ``cohort``, ``by`` and ``where``.
    out
        A TSV or CSV file to write.

    Returns
    -------
    DataFrame
        ``sample_id``; ``score``, the probability of being a case at the training share of cases;
        ``call``, which is missing for a sample that is ``unfamiliar``; with ``prevalence``, the
        ``risk``; and ``status``, which says why a sample has no score. With ``explain``, also
        ``baseline`` and a column ``contribution: NAME`` for each feature, which sum to the score.
    """
    check_options(options, PredictOptions)
    force, explain = options.get("force", False), options.get("explain")
    if out is not None:
        check_file_target(Path(out), force=force, inputs=inputs_of(options, model, table, metadata))
        check_out(explanation_folder(out) if explain else None, options, model, table, metadata)
    with limit_threads(options.get("threads")):
        model = model if isinstance(model, Model) else load_model(model)
        model = model.adapting() if options.get("adapt") else model
        _check_wishes(model, options)
        dataset = _load(model, table, metadata, options)
        cohort = np.full(len(dataset.samples), "new", dtype=object)
        if name := options.get("cohort") or dataset.provenance.get("cohort_column"):
            cohort = np.where(pd.isna(names := cohort_names(dataset.metadata, name)), cohort, names)
        prediction = Prediction.of(model, dataset, cohort)
        scores = prediction.table(options.get("prevalence"))
        tables = explanation_tables(prediction) if explain else {}
    notes = [*dataset.notes, *prediction.notes(), *_calls_by(scores, dataset, options.get("by"))]
    result = None
    if explain and out is not None:
        result = _explained(prediction, {"scores": scores} | tables, dataset, notes, options)
    else:
        announce(notes)
    if out is not None:
        with new_file(Path(out), force=force) as staged:
            write_tidy(scores, staged)
            if result is not None:
                save(result, explanation_folder(out), options)
    if not explain:
        return scores
    terms = tables["contributions"].set_index("sample_id")
    terms.columns = pd.Index(["baseline", *(f"contribution: {name}" for name in terms.columns[1:])])
    return scores.join(terms, on="sample_id")


def explanation_folder(out: Path | str) -> Path:
    return Path(out).with_name(f"{Path(str(out).removesuffix('.gz')).stem}_explained")


def _check_wishes(model: Model, options: Mapping[str, Any]) -> None:
    if options.get("explain"):
        require_explainable(model.ensemble.target, model.ensemble.method)
    if options.get("prevalence") is not None:
        check_share(options["prevalence"], "--prevalence")
    for name in ("prevalence", "by"):
        if options.get(name) and model.decision is None:
            raise InputError(
                f"--{name} needs a model of two classes that has a cut-off, and this has none."
            )


def _load(model: Model, table: Source, metadata: Source, options: Mapping[str, Any]) -> Dataset:
    reading = pick(options, ReadOptions)
    if not model.expects.units.is_abundance:
        reading = {"units": model.expects.units} | reading
    if model.card.exclude:
        reading["exclude"] = [*model.card.exclude, *split_list(reading.get("exclude"))]
    dataset = load_dataset(table, metadata, like=model.expects.taxonomy, **reading)
    if model.clinical.levels and dataset.metadata.columns.empty:
        raise InputError(
            f"This model also takes {listing(model.clinical.levels)}. Give a sample sheet with "
            "these columns after the table; cells may be empty."
        )
    return keep_where(dataset, options.get("where"))


def _calls_by(scores: pd.DataFrame, dataset: Dataset, name: str | None) -> list[Note]:
    if not name:
        return []
    groups = scores["call"].groupby(read_column(dataset.metadata, name, "--by", labels).to_numpy())
    return [
        Note(
            f"{name} = {group}: {(calls == 'case').sum():,} of {calls.count():,} called cases "
            f"({(calls.dropna() == 'case').mean():.0%}), and {calls.isna().sum():,} without a call."
        )
        for group, calls in groups
    ]


def _explained(
    prediction: Prediction,
    tables: dict[str, pd.DataFrame],
    dataset: Dataset,
    notes: list[Note],
    options: Mapping[str, Any],
) -> Result:
    model = prediction.model
    sizes = {"samples": len(dataset.samples), "features": len(dataset.features), "cohorts": {}}
    return record_result(
        "predict",
        tables,
        summary=f"Scores of the {model.summary} {model.card.intended_use}",
        settings=options,
        data=dataset.provenance | sizes,
        notes=notes,
        left_out=dataset.left_out,
        seed=model.record["seed"],
        model=model.card.to_dict(),
        table_notes=[asdict(note) for note in prediction.aligned.notes],
    )
