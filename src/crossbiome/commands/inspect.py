"""``inspect``: what was read, and what would spoil an analysis."""

from typing import Unpack

from crossbiome.analysis.inspection import Inspection, inspect_dataset
from crossbiome.data.errors import check_options
from crossbiome.io.load import Source, load_dataset
from crossbiome.options import ReadOptions, StudyOptions, pick


def inspect(
    table: Source = None, metadata: Source = None, **options: Unpack[StudyOptions]
) -> Inspection:
    """Read a table as every other command would, and check it. Nothing is written.

    Parameters
    ----------
    table
        A feature table or a folder of profiles. A sample sheet or a taxonomy file is described too.
    metadata
        The sample sheet.
    **options
        See `crossbiome.options.StudyOptions`. With ``outcome``, the labels are checked as well.

    Returns
    -------
    Inspection
        Print it, or read ``format``, ``samples``, ``features``, ``units`` and ``warnings``.
    """
    check_options(options, StudyOptions)
    reading = pick(options, ReadOptions)
    design = {name: value for name, value in options.items() if name not in reading}
    return inspect_dataset(load_dataset(table, metadata, **reading), **design)
