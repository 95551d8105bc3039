"""The first half of every command: from the user's arguments to a Study."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from crossbiome.data.dataset import Note
from crossbiome.data.study import Study, define_study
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
    """Read the inputs, and keep the samples that the options describe."""
    reading = pick(options, ReadOptions)
    design = {name: v for name, v in pick(options, StudyOptions).items() if name not in reading}
    return define_study(load_dataset(table, metadata, **reading), covariates=covariates, **design)


def announce(notes: Iterable[Note]) -> None:
    """Log notes. Python shows the warnings by default; the command line shows all."""
    for note in notes:
        log.log(logging.WARNING if note.warning else logging.INFO, "%s", note.text)
