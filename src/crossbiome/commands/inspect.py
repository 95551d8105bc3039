"""``inspect``: what was read, and what would spoil an analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from crossbiome.analysis.inspection import Inspection, inspect_dataset
from crossbiome.commands.frame import command
from crossbiome.commands.loading import design_of
from crossbiome.data.errors import check_options
from crossbiome.io.load import Source, load_any
from crossbiome.io.model_marker import is_model_file
from crossbiome.options import ReadOptions, StudyOptions, pick

if TYPE_CHECKING:
    from crossbiome.models.card import ModelCard


@command
def inspect(
    table: Source = None, metadata: Source = None, **options: Unpack[StudyOptions]
) -> Inspection | ModelCard:
    """Read a table as every other command would, and check it. Nothing is written.

    Parameters
    ----------
    table
        A feature table or a folder of profiles. A sample sheet, a taxonomy file or a model file
        is described too.
    metadata
        The sample sheet.
    **options
        See `crossbiome.options.StudyOptions`. With ``outcome``, the labels are checked as well.

    Returns
    -------
    Inspection
        Print it, or read ``format``, ``samples``, ``features``, ``units`` and ``warnings``. For a
        model file, its `ModelCard`.
    """
    check_options(options, StudyOptions)
    if is_model_file(table):
        from crossbiome.models.model_file import load_model

        return load_model(str(table)).card
    dataset = load_any(table, metadata, **pick(options, ReadOptions))
    return inspect_dataset(dataset, options.get("duplicates"), **design_of(dataset, options))
