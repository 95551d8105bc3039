"""``crossbiome simulate series``."""

import shlex
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.simulate.series_options import FactorOptions, ResponseOptions, TableOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    factors: Annotated[FactorOptions | None, Parameter(name="*")] = None,
    response: Annotated[ResponseOptions | None, Parameter(name="*")] = None,
    time: str | None = None,
    min_prevalence: float = 0.1,
    out: Path = Path("results"),
    **options: Unpack[TableOptions],
) -> None:
    """Time series whose response follows known features.

    Writes abundance.tsv, metadata.tsv and truth.tsv. Without TABLE the features are simulated.

    Parameters
    ----------
    table
        Feature table of real series to plant signals on.
    metadata
        Its sample sheet.
    time
        Its column of times.
    min_prevalence
        Keep only the taxa that are present in this share of its samples.
    out
        The folder to write.
    """
    from crossbiome.commands.simulate.run import simulate

    result = simulate(
        "series", table, metadata, time=time, min_prevalence=min_prevalence, out=out,
        **(factors or {}), **(response or {}), **options,
    )  # fmt: skip
    print(result.record["summary"])
    files = shlex.join(str(out / f"{name}.tsv") for name in ("abundance", "metadata"))
    print(f"Truth: {out / 'truth.tsv'}")
    print(
        f"Next: crossbiome longitudinal {files} --subject subject_id --time time --outcome "
        f"response --out {shlex.quote(str(out / 'selection'))}"
    )
