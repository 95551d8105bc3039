"""``crossbiome profile``."""

import shlex
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import RunOptions


def run(
    samplesheet: Path,
    /,
    *,
    centrifuge: Path | None = None,
    kraken: Path | None = None,
    metaphlan: Path | None = None,
    host: Path | None = None,
    phages: Path | None = None,
    humann: Path | None = None,
    novel: bool = False,
    cohort: str | None = None,
    hold_out: list[str] | None = None,
    bins: Path | None = None,
    min_bin: int = 200_000,
    dry_run: bool = False,
    snakemake: Annotated[str, Parameter(allow_leading_hyphen=True, show_default=False)] = "",
    out: Path = Path("results"),
    **options: Unpack[RunOptions],
) -> None:
    """Turn sequencing reads into tables of known organisms, novel organisms and phages.

    If a run is stopped, the same command resumes it. crossbiome index builds the databases.

    Parameters
    ----------
    samplesheet
        A row for each run, with sample_id, fastq_1, fastq_2 if paired, and any metadata.
    centrifuge
        Count species with Centrifuge, in this index.
    kraken
        Count species with Kraken 2, in this database, and with Bracken where it is installed.
    metaphlan
        Profile species with MetaPhlAn 4, in this database.
    host
        Remove the reads that align to this Bowtie 2 index.
    phages
        Count the phages of this catalogue. The profilers then get the non-viral reads.
    humann
        Profile the viral reads with HUMAnN, in this protein database.
    novel
        Assemble and bin the unclassified reads, and count the bins in every sample.
    cohort
        The column of cohorts. By default one called cohort, study or dataset.
    hold_out
        Cohorts whose reads must not shape the bins, comma-separated, or 'none'. By default each
        cohort is held out in turn, which costs an assembly each.
    bins
        Count the bins of an earlier run, from its bins.fna, in place of assembling.
    min_bin
        The bases that a bin needs.
    dry_run
        Check the sheet, tools and databases, and list the jobs without running them.
    snakemake
        Further options for Snakemake, such as '--profile slurm'.
    out
        Folder for the tables, the report, and the work that a later run resumes from.
    """
    from crossbiome.commands.profile.run import profile
    from crossbiome.reads.engine import WORK

    result = profile(
        samplesheet, centrifuge=centrifuge, kraken=kraken, metaphlan=metaphlan, host=host,
        phages=phages, humann=humann, novel=novel, cohort=cohort, hold_out=hold_out, bins=bins,
        min_bin=min_bin, dry_run=dry_run, snakemake=snakemake, out=out, **options,
    )  # fmt: skip
    if dry_run:
        print_table(result.jobs)
        print(result.record["summary"])
        return
    print_result(result)
    print(f"Work files, which can be deleted: {out / WORK}")
    column = result.record["settings"]["cohort"]
    design = [*(["--cohort", column] if column else []), "--outcome", "COLUMN"]
    inputs: list[list[object]] = [[out / result.manifest["table"][0], out / "samples.tsv"]]
    if any(result.record["held_out"].values()):
        stacking = ["--integrate", "stack-avg,block:known"]
        inputs.append(["--manifest", out / "novel_manifest.tsv", *stacking])
    for number, own in enumerate(inputs, 1):
        words = [*own, *design, "--out", out / f"evaluation{number}"]
        print(f"Next: crossbiome evaluate {shlex.join(map(str, words))}")
