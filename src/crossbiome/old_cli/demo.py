"""``crossbiome demo``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_scores
from crossbiome.old_options import RunOptions


def run(*, out: Path = Path("demo-results"), **options: Unpack[RunOptions]) -> None:
    """Run the main job on simulated cohorts.

    Parameters
    ----------
    out
        Folder for the simulated tables, the results and the report.
    """
    from crossbiome.commands.demo.run import demo

    print_scores(demo(out=out, **options))
