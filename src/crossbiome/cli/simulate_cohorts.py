"""``crossbiome simulate cohorts``."""

import shlex
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.simulate.options import CohortDesignOptions, SharedOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    design: Annotated[CohortDesignOptions | None, Parameter(name="*")] = None,
    out: Path = Path("results"),
    **options: Unpack[SharedOptions],
) -> None:
    """Training cohorts and a test cohort whose disease features are known.

    Writes abundance.tsv, metadata.tsv and truth.tsv. Without TABLE the populations are synthetic.

    Parameters
    ----------
    table
        Feature table of real cohorts to take after.
    metadata
        Its sample sheet.
    out
        The folder to write.
    """
    from crossbiome.commands.simulate import simulate

    result = simulate("cohorts", table, metadata, out=out, **(design or {}), **options)
    print(result.record["summary"])
    binary = "diagnosis" in result.metadata
    outcome = "diagnosis --case case --control control" if binary else "phenotype"
    files = shlex.join(str(out / f"{name}.tsv") for name in ("abundance", "metadata"))
    print(f"Truth: {out / 'truth.tsv'}")
    print(
        f"Next: crossbiome evaluate {files} --cohort study --outcome {outcome} "
        f"--out {shlex.quote(str(out / 'evaluation'))}"
    )
