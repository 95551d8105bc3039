"""``predict``: score new samples."""

from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from crossbiome.commands.loading import announce
from crossbiome.data.dataset import Note
from crossbiome.data.errors import check_options, listing
from crossbiome.data.study import cohort_names, keep_where
from crossbiome.execution.threads import limit_threads
from crossbiome.io.atomic import check_file_target, new_file
from crossbiome.io.load import Source, load_dataset
from crossbiome.io.tidy import write_tidy
from crossbiome.model_options import PredictOptions
from crossbiome.models.model import Model
from crossbiome.models.model_file import load_model
from crossbiome.options import ReadOptions, pick, split_list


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
    in a larger table, unless the model has a step that declares ``sees = features``.

    Parameters
    ----------
    model
        What `train` returned, or its file.
    table, metadata
        As for `load_dataset`. Metadata is needed only for ``cohort`` and ``where``.
    out
        A TSV or CSV file to write.

    Returns
    -------
    DataFrame
        ``sample_id``; ``score``, the probability of being a case at the training share of cases;
        and ``status``, which says why a sample has no score.
    """
    check_options(options, PredictOptions)
    force = options.get("force", False)
    if out is not None:
        check_file_target(Path(out), force=force)
    with limit_threads(options.get("threads")):
        model = model if isinstance(model, Model) else load_model(model)
        model = model.adapting() if options.get("adapt") else model
        reading = pick(options, ReadOptions)
        if not model.expects.units.is_abundance:
            reading = {"units": model.expects.units} | reading
        uses = [model.outcome.column, *model.protected.levels, *split_list(options.get("cohort"))]
        dataset = load_dataset(table, metadata, like=model.expects.taxonomy, uses=uses, **reading)
        dataset = keep_where(dataset, options.get("where"))
        cohort = np.full(len(dataset.samples), "new", dtype=object)
        if name := options.get("cohort") or dataset.provenance.get("cohort_column"):
            cohort = np.where(pd.isna(names := cohort_names(dataset.metadata, name)), cohort, names)
        scores, notes = model.score(dataset, cohort)
    for reason, rows in scores[scores["status"] != "ok"].groupby("status"):
        notes.append(Note(f"No score for {listing(rows['sample_id'], 5)}: {reason}.", True))
    announce([*dataset.notes, *notes])
    if out is not None:
        with new_file(Path(out), force=force) as staged:
            write_tidy(scores, staged)
    return scores
