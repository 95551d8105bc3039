"""From FASTQ files to feature tables."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.profile.words import accounting_notes, describe_methods, summarise
from crossbiome.commands.saving import check_out, package_versions, record_result, save
from crossbiome.data.journal import announce, journal
from crossbiome.errors import InputError, counted
from crossbiome.io.files import user_path
from crossbiome.io.inputs import Inputs, is_path
from crossbiome.io.output.result import Result
from crossbiome.io.sheets.sheet import Sheet, read_sheets
from crossbiome.reads.checks import Run, check_run
from crossbiome.reads.engine import WORK, check_work, claimed, execute, is_done
from crossbiome.reads.novel import Bins, bin_notes, bin_tables, collect_bins, manifest, write_bins
from crossbiome.reads.plan import Plan, plan_run
from crossbiome.reads.scheduling import snakemake_options
from crossbiome.reads.tables import UNCLASSIFIED, Collector

Location = Path | str | None


@command
def profile(
    samplesheet: Path | str | pd.DataFrame,
    *,
    centrifuge: Location = None,
    kraken: Location = None,
    metaphlan: Location = None,
    host: Location = None,
    phages: Location = None,
    humann: Location = None,
    novel: bool = False,
    cohort: str | None = None,
    hold_out: list[str] | str | None = None,
    bins: Location = None,
    min_bin: int = 200_000,
    dry_run: bool = False,
    snakemake: str = "",
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    out: Path | str = "results",
) -> Result:
    """Clean reads, and count known organisms, novel organisms and phages in each sample.

    Parameters
    ----------
    samplesheet
        A row for each run: ``sample_id``, ``fastq_1``, ``fastq_2`` if paired, and any metadata.
    centrifuge, kraken, metaphlan
        The databases of the profilers to run.
    host, phages
        A Bowtie 2 index of the host, and a catalogue from `index`.
    humann
        HUMAnN's protein database, for the functions of the viral reads.
    novel
        Assemble and bin the reads that Centrifuge, or else Kraken 2, leaves unclassified.
    cohort
        The column of cohorts. By default one called cohort, study or dataset.
    hold_out
        The cohorts that must not shape the bins, or ``"none"``. By default, each in turn.
    bins
        The ``bins.fna`` of an earlier run, to count in place of assembling.
    min_bin
        The bases that a bin needs.
    dry_run
        Only check the request, and give the table ``jobs``.
    snakemake
        Further options for Snakemake, such as ``"--profile slurm"``.
    out
        The result folder, which also keeps the work that a later run resumes from.

    Returns
    -------
    Result
        With a table for each profiler, rank of phages and set of bins, and ``samples``,
        ``accounting``, ``manifest`` and, with bins, ``novel_manifest``.
    """
    given = {
        "centrifuge": centrifuge, "kraken": kraken, "metaphlan": metaphlan, "host": host,
        "phages": phages, "humann": humann, "bins": bins,
    }  # fmt: skip
    wanted = {kind: path for kind, path in given.items() if path is not None}
    held = [hold_out] if isinstance(hold_out, str) else list(hold_out or [])
    out, inputs = user_path(out), Inputs()
    problems = [
        f"{name} must be at least 1, not {value}."
        for name, value in (("--threads", threads), ("--min-bin", min_bin))
        if value is not None and value < 1
    ]
    try:
        passed_on = snakemake_options(snakemake, out)
    except InputError as error:
        problems.append(str(error))

    def check_destination() -> None:
        check_out(out, {"force": force or dry_run}, command="profile")
        check_work(out, journal().inputs)

    sheet: Sheet | InputError
    try:
        sheet = read_sheets(inputs.open(samplesheet), "the sample sheet")[0]
    except InputError as error:
        sheet = error
    folder = user_path(samplesheet).parent if is_path(samplesheet) else Path()
    run = check_run(
        sheet,
        folder,
        wanted,
        cohort=cohort,
        novel=novel,
        hold_out=held,
        problems=problems,
        check_destination=check_destination,
    )
    announce(run.notes)
    plan = plan_run(run, least_bin=min_bin, seed=seed)
    if dry_run:
        return _outline(run, plan, out / WORK)
    settings = {kind: str(path) for kind, path in wanted.items()} | {
        "novel": novel, "cohort": run.sheet.cohort_column, "hold_out": held, "min_bin": min_bin,
        "snakemake": snakemake or None, "threads": threads, "seed": seed,
    }  # fmt: skip
    with claimed(out) as work:
        execute(plan, work, threads, passed_on)
        result, found = _gather(Collector(run, plan, work), settings, inputs)
        return save(result, out, {"force": force}, partial(write_bins, found))


def _outline(run: Run, plan: Plan, work: Path) -> Result:
    jobs = Counter(job.step for job in plan.jobs.values())
    done = Counter(job.step for job in plan.jobs.values() if is_done(job, work))
    rows = [(step, count, done[step]) for step, count in jobs.items()]
    summary = (
        f"Nothing is missing. {counted(jobs.total() - done.total(), 'job')} would run for "
        f"{counted(len(run.sheet.samples), 'sample')}."
    )
    table = pd.DataFrame(rows, columns=["step", "jobs", "done"])
    return Result("profile", {"jobs": table}, {"summary": summary})


def _gather(
    collector: Collector, settings: dict[str, Any], inputs: Inputs
) -> tuple[Result, list[Bins]]:
    """The result, and the sets of bins that are not empty."""
    run, found = collector.run, collect_bins(collector)
    known, virome = collector.known(), collector.virome()
    accounting = collector.accounting([own.counts for own in found])
    notes = [*accounting_notes(accounting, run), *bin_notes(found, run, settings["min_bin"])]
    blocks = {name: name for name in known} | ({"phages": "phage_genomes"} if virome else {})
    tables = {name: table.reset_index() for name, table in (known | virome).items()}
    tables |= bin_tables(found, run) | {
        "samples": run.sheet.metadata,
        "manifest": manifest(blocks),
        "accounting": accounting.reset_index(),
    }
    filled = [own for own in found if len(own.sizes)]
    first = tables[next(iter(blocks.values()))].drop(columns=["sample_id", UNCLASSIFIED])
    data = {
        "samples": len(accounting),
        "features": (first.filter(like="s__") if known else first).shape[1],
        "cohorts": accounting["cohort"].value_counts().to_dict() if settings["cohort"] else {},
        "inputs": inputs.digests,
    }
    result = record_result(
        "profile",
        tables,
        summary=summarise(accounting),
        settings=settings,
        data=data,
        notes=[*run.notes, *notes],
        left_out={},
        versions=package_versions() | run.versions,
        methods=describe_methods(run),
        held_out={own.name: own.held_out for own in filled},
    )
    return result, filled
