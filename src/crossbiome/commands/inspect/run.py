"""``inspect``: what was read, and what would spoil an analysis."""

import json
from typing import Any

from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.loading import design_of
from crossbiome.commands._frame.run import Run
from crossbiome.commands.inspect.inspection import Inspection, inspect_dataset
from crossbiome.commands.inspect.options import InspectOptions
from crossbiome.io.files import is_model_file
from crossbiome.io.load import load_any


@command(InspectOptions)
def inspect(options: InspectOptions, run: Run) -> Inspection | Any:
    """Read a table as every other command would, and check it. Nothing is written.

    A sample sheet, a taxonomy file or a model file is described too. With ``outcome``, the labels
    are checked as well.

    Returns
    -------
    Inspection
        Print it, or read ``format``, ``samples``, ``features``, ``units`` and ``warnings``. For a
        model file, its `ModelCard`.

    Examples
    --------
    >>> crossbiome.inspect("abundance.tsv", "metadata.tsv", outcome="diagnosis").units
    'counts'
    """
    if is_model_file(options.table):
        from crossbiome.models.saved.model_file import load_model

        return load_model(str(options.table)).card
    dataset = load_any(options.table, options.metadata, options)
    return inspect_dataset(dataset, options.duplicates, **design_of(dataset, options))


def show(found: Inspection | Any, options: InspectOptions) -> None:
    print(json.dumps(found.to_dict(), indent=2, allow_nan=False) if options.json else found)
