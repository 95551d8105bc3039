"""``crossbiome index``."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def run(
    kind: str,
    /,
    *sequences: Path,
    taxonomy: Path | None = None,
    taxdump: Path | None = None,
    proteins: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    threads: int | None = None,
    force: bool = False,
    out: Path | None = None,
) -> None:
    """Build a database for profile from your own genomes.

    Parameters
    ----------
    kind
        centrifuge, kraken, host or phages: the option of profile that will take it.
    sequences
        FASTA files of genomes, or folders of them.
    taxonomy
        A table that gives sequence ids or file names their lineages or NCBI taxon ids. For phages,
        it describes the --proteins.
    taxdump
        The folder of NCBI's nodes.dmp and names.dmp. It is enough by itself where headers end in
        an organism's name in square brackets, as RefSeq's proteins do.
    proteins
        For phages: FASTA files of reference proteins, whose taxonomy each genome's genes vote on.
    threads
        Threads to use (default: all cores).
    force
        Replace an earlier index at --out.
    out
        The folder to write (default: KIND-index).
    """
    from crossbiome.commands.index.run import index

    result = index(
        kind, sequences, taxonomy=taxonomy, taxdump=taxdump, proteins=proteins or (),
        threads=threads, force=force, out=out,
    )  # fmt: skip
    print(result.record["summary"])
    option = f"--{result.record['settings']['kind']} {shlex.quote(str(result.folder))}"
    print(f"Next: crossbiome profile SAMPLESHEET {option}")
