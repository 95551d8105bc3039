"""``crossbiome report``."""

from pathlib import Path


def run(folder: Path, /) -> None:
    """Draw a saved result again, from its tables. The analysis is not repeated.

    Parameters
    ----------
    folder
        A result folder, which holds run.json.
    """
    from crossbiome.report.redraw import redraw

    print(f"Report: {redraw(folder)}")
