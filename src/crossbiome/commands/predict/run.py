"""``predict``: score new samples."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.run import Run
from crossbiome.commands.predict.options import PredictOptions
from crossbiome.data.columns import labels, read_column
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note, announce
from crossbiome.data.study import cohort_names, keep_where
from crossbiome.errors import InputError, listing
from crossbiome.io.load import read_dataset
from crossbiome.io.output.atomic import new_file
from crossbiome.io.output.tidy import tidy_text, write_tidy
from crossbiome.models.explain.ensembles import require_explainable
from crossbiome.models.saved.model import Model
from crossbiome.models.saved.model_file import load_model
from crossbiome.models.saved.prediction import Prediction, explanation_tables


@command(PredictOptions)
def predict(options: PredictOptions, run: Run) -> pd.DataFrame:
    """Score samples with a trained model.

    Features are matched by name and units are converted. A sample gets the same score alone as
    in a larger table, unless the model has a step that declares ``sees = features``. What a
    table could not measure is not taken for zero, and a call that depends on it is not made.

    Returns
    -------
    DataFrame
        ``sample_id``; ``score``, the probability of being a case at the training share of cases;
        ``call``, which is missing for a sample that is ``unfamiliar``; with ``prevalence``, the
        ``risk``; and ``status``, which says why a sample has no score. With ``explain``, also
        ``baseline`` and a column ``contribution: NAME`` for each feature, which sum to the score.

    Examples
    --------
    >>> model = crossbiome.train("abundance.tsv", "metadata.tsv", outcome="diagnosis", case="CRC")
    >>> crossbiome.predict(model, "abundance.tsv").columns[:3].tolist()
    ['sample_id', 'score', 'call']
    """
    model = _suitable_model(options)
    dataset = _read_samples(model, options)
    cohort = np.full(len(dataset.samples), "new", dtype=object)
    if name := options.cohort or dataset.provenance.get("cohort_column"):
        names = cohort_names(dataset.metadata, name)
        cohort = np.where(pd.isna(names), cohort, names)
    prediction = Prediction.of(model, dataset, cohort)
    scores = prediction.table(options.prevalence)
    tables = explanation_tables(prediction) if options.explain else {}
    notes = [*dataset.notes, *prediction.notes(), *_calls_by(scores, dataset, options.by)]
    announce(notes)
    if options.out is not None:
        with new_file(Path(options.out), force=options.force) as staged:
            write_tidy(scores, staged)
            if options.explain:
                _save_explanations(run, prediction, {"scores": scores} | tables, dataset, notes)
    if not options.explain:
        return scores
    terms = tables["contributions"].set_index("sample_id")
    terms.columns = pd.Index(["baseline", *(f"contribution: {name}" for name in terms.columns[1:])])
    return scores.join(terms, on="sample_id")


def in_shell(given: dict[str, Any]) -> dict[str, Any]:
    """Explanations cannot be printed, so they need an ``--out``."""
    return {"out": "scores.tsv"} | given if given.get("explain") else given


def show(scores: pd.DataFrame, options: PredictOptions) -> None:
    if options.out is None:
        print(tidy_text(scores), end="")
        return
    print(f"Scored {scores['score'].count():,} of {len(scores):,} samples: {options.out}")
    if folder := options.explanation_folder:
        print(f"Explanations: {folder / 'report.html'}")


def _suitable_model(options: PredictOptions) -> Model:
    model = options.model if isinstance(options.model, Model) else load_model(options.model)
    model = model.adapting() if options.adapt else model
    if options.explain:
        require_explainable(model.ensemble.target, model.ensemble.method)
    for flag, value in (("--prevalence", options.prevalence), ("--by", options.by)):
        if value and model.decision is None:
            raise InputError(
                f"{flag} needs a model of two classes that has a cut-off, and this has none."
            )
    return model


def _read_samples(model: Model, options: PredictOptions) -> Dataset:
    """The table, read as the model's training table was."""
    expects = model.expects
    units: Any = options.units or (None if expects.units.is_abundance else expects.units)
    reading = replace(options, units=units, exclude=(*model.card.exclude, *options.exclude))
    dataset = read_dataset(options.table, options.metadata, reading, like=expects.taxonomy)
    if model.clinical.levels and dataset.metadata.columns.empty:
        raise InputError(
            f"This model also takes {listing(model.clinical.levels)}. Give a sample sheet with "
            "these columns after the table; cells may be empty."
        )
    return keep_where(dataset, list(options.where))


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


def _save_explanations(
    run: Run,
    prediction: Prediction,
    tables: dict[str, pd.DataFrame],
    dataset: Dataset,
    notes: list[Note],
) -> None:
    model = prediction.model
    sizes = {"samples": len(dataset.samples), "features": len(dataset.features), "cohorts": {}}
    result = run.result(
        tables,
        summary=f"Scores of the {model.summary} {model.card.intended_use}",
        data=dataset.provenance | sizes,
        notes=notes,
        left_out=dataset.left_out,
        seed=model.record["seed"],
        model=model.card.to_dict(),
        table_notes=[asdict(note) for note in prediction.aligned.notes],
    )
    run.save(result)
