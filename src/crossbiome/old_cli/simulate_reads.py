"""``crossbiome simulate reads``."""

import shlex
from pathlib import Path


def run(
    *,
    cohorts: int = 2,
    samples: int = 16,
    depth: int = 4000,
    effect: float = 4.0,
    single: bool = False,
    hidden: Path | None = None,
    seed: int = 0,
    force: bool = False,
    out: Path = Path("results"),
) -> None:
    """FASTQ files of small communities, with an organism that is in no database.

    Writes samples.tsv, truth.tsv, the reads, and the sequences and taxonomy that index needs.

    Parameters
    ----------
    cohorts
        The number of cohorts.
    samples
        Samples in each cohort; every second one is a case.
    depth
        Read pairs in each sample.
    effect
        How many times higher the hidden organism's odds are in cases.
    single
        Write only the first read of each pair.
    hidden
        A FASTA file with the hidden organism's genome, in place of an invented one.
    seed
        Seed of all randomness.
    force
        Replace an earlier result at --out.
    out
        The folder to write.
    """
    from crossbiome.commands.simulate.reads.run import reads

    result = reads(
        cohorts=cohorts, samples=samples, depth=depth, effect=effect, single=single, hidden=hidden,
        seed=seed, force=force, out=out,
    )  # fmt: skip
    print(result.record["summary"])
    print(f"Truth: {out / 'truth.tsv'}")
    print(f"Next: cd {shlex.quote(str(out))}")
    print("      crossbiome index centrifuge bacteria.fna --taxonomy taxonomy.tsv")
    print("      crossbiome profile samples.tsv --centrifuge centrifuge-index --novel")
