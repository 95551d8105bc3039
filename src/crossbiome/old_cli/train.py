"""``crossbiome train``."""

from pathlib import Path
from typing import Unpack

from crossbiome.model_options import TrainOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    out: Path,
    **options: Unpack[TrainOptions],
) -> None:
    """Fit a model on all samples and save it.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    out
        The model file to write, such as crc.model.
    """
    from crossbiome.commands.train.run import train

    print(train(table, metadata, out=out, **options).card, end="\n\n")
    print(f"Model: {out}")
