"""``crossbiome search``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.model_options import ValidationOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    grid: str | None = None,
    race: bool = False,
    cache: Path | None = None,
    out: Path = Path("results"),
    **options: Unpack[ValidationOptions],
) -> None:
    """Find the best pipeline of a grid, with a score corrected for the search.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    grid
        midx, midx-adenoma, midx-screen or a TOML file. Options such as --model replace that stage.
    race
        Drop pipelines as soon as they clearly trail the leader.
    cache
        A file that keeps finished work for later searches. A killed search resumes without it.
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.search.run import search
    from crossbiome.commands.winner import WINNER_FILE

    result = search(table, metadata, grid=grid, race=race, cache=cache, out=out, **options)
    best = result.ranking.head(10).rename(columns={"value": result.record["metric"]})
    print_table(best[["rank", "pipeline", result.record["metric"], "features"]])
    print_result(result)
    print(f"To fit the winner: crossbiome train ... --pipeline {out / WINNER_FILE}")
