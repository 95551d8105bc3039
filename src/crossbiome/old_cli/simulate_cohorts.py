"""``crossbiome simulate cohorts``."""

import shlex
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.old_options import SharedOptions
from crossbiome.simulate.options import CohortDesignOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    design: Annotated[CohortDesignOptions | None, Parameter(name="*")] = None,
    profiles: bool = False,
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
    profiles
        Also write a MetaPhlAn profile for each sample, and a manifest of the training cohorts.
    out
        The folder to write.
    """
    from crossbiome.commands.simulate.run import simulate
    from crossbiome.simulate.profiles import MANIFEST, PROFILES

    result = simulate(
        "cohorts", table, metadata, profiles=profiles, out=out, **(design or {}), **options
    )
    print(result.record["summary"])
    binary = "diagnosis" in result.metadata
    outcome = "diagnosis --case case --control control" if binary else "phenotype"
    files = shlex.join(str(out / f"{name}.tsv") for name in ("abundance", "metadata"))
    print(f"Truth: {out / 'truth.tsv'}")
    if profiles:
        print(f"Profiles: {out / PROFILES}, with the training cohorts listed in {out / MANIFEST}")
    print(
        f"Next: crossbiome evaluate {files} --cohort study --outcome {outcome} "
        f"--out {shlex.quote(str(out / 'evaluation'))}"
    )
