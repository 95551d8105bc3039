"""``crossbiome inspect``."""

from json import dumps
from pathlib import Path
from typing import Unpack

from crossbiome.options import StudyOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    json: bool = False,
    **options: Unpack[StudyOptions],
) -> None:
    """Show what was read, and what would spoil an analysis.

    Parameters
    ----------
    table
        A feature table in any supported format, a folder of per-sample profiles, or a model file.
    metadata
        The sample sheet, unless its columns are in the table.
    json
        Print JSON, and nothing else.
    """
    from crossbiome.commands.inspect import inspect

    inspection = inspect(table, metadata, **options)
    print(dumps(inspection.to_dict(), indent=2, allow_nan=False) if json else inspection)
