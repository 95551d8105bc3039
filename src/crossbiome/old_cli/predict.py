"""``crossbiome predict``."""

from pathlib import Path
from typing import Unpack

from crossbiome.model_options import PredictOptions


def run(
    model: Path,
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    out: Path | None = None,
    **options: Unpack[PredictOptions],
) -> None:
    """Score new samples with a saved model.

    Parameters
    ----------
    model
        A file that train wrote.
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet: for a model with predictors, and for --cohort, --by and --where.
    out
        The TSV or CSV file to write. Without it, the scores are printed, or with --explain
        written to scores.tsv.
    """
    from crossbiome.commands.predict.run import explanation_folder, predict
    from crossbiome.io.output.tidy import tidy_text

    if options.get("explain") and out is None:
        out = Path("scores.tsv")
    scores = predict(model, table, metadata, out=out, **options)
    if out is None:
        print(tidy_text(scores), end="")
    else:
        print(f"Scored {scores['score'].count():,} of {len(scores):,} samples: {out}")
        if options.get("explain"):
            print(f"Explanations: {explanation_folder(out) / 'report.html'}")
