"""``crossbiome simulate genotypes``."""

import shlex
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.simulate.genotypes_options import (
    EffectOptions,
    PopulationOptions,
    ReadAndRunOptions,
)


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    population: Annotated[PopulationOptions | None, Parameter(name="*")] = None,
    effects: Annotated[EffectOptions | None, Parameter(name="*")] = None,
    features: int | None = None,
    out: Path = Path("results"),
    **options: Unpack[ReadAndRunOptions],
) -> None:
    """Admixed genotypes, paired with abundances that some variants affect.

    Writes genotypes.bed, .bim and .fam, abundance.tsv, metadata.tsv and truth.tsv.

    Parameters
    ----------
    table
        A real feature table, whose distributions the abundances keep. By default, a synthetic one.
    metadata
        Its sample sheet, if that helps to read it.
    features
        Without TABLE, how many features to make (default 100).
    out
        The folder to write.
    """
    from crossbiome.commands.simulate.run import simulate

    design = {**(population or {}), **(effects or {}), **options}
    result = simulate("genotypes", table, metadata, features=features, out=out, **design)
    print(result.record["summary"])
    print(f"Truth: {out / 'truth.tsv'}")
    files = (str(out / name) for name in ("genotypes.bed", "abundance.tsv", "metadata.tsv"))
    print(f"Next: crossbiome gwas {shlex.join([*files, '--out', str(out / 'gwas')])}")
