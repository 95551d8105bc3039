"""Everything that can be found wrong with a run of ``profile`` before it starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from crossbiome.data.journal import Note, journal
from crossbiome.errors import InputError, choose, listing
from crossbiome.io.sheets.sheet import Sheet
from crossbiome.reads import tools
from crossbiome.reads.databases import (
    VIRAL_MARKERS,
    Database,
    find_database,
    find_utility,
    require_intact,
)
from crossbiome.reads.sheet import SampleSheet, read_sample_sheet

PROFILERS = ("centrifuge", "kraken", "metaphlan")
CLASSIFIERS = PROFILERS[:2]
"""The profilers that tell which reads they could not place."""
_PROGRAMS = {
    "host": ["bowtie2", "samtools"],
    "phages": ["centrifuge"],
    "centrifuge": ["centrifuge"],
    "kraken": ["kraken2"],
    "metaphlan": ["metaphlan", "bowtie2"],
    "humann": ["humann", "diamond"],
    "bins": ["bowtie2", "bowtie2-build", "samtools"],
}
_ASSEMBLING = ["megahit", "metabat2", "jgi_summarize_bam_contig_depths", *_PROGRAMS["bins"]]


@dataclass(frozen=True, eq=False)
class Request:
    """A request that passed the checks.

    ``hold_outs`` has an entry for each set of bins to assemble: the cohorts that it must not see.
    """

    sheet: SampleSheet
    databases: dict[str, Database]
    hold_outs: list[list[str]]
    read_lengths: dict[str, int]
    versions: dict[str, str]
    notes: list[Note]

    @property
    def classifier(self) -> str | None:
        """The profiler whose leftover reads may be of novel organisms."""
        return next((name for name in CLASSIFIERS if name in self.databases), None)


def check_run(
    source: Sheet | InputError,
    folder: Path,
    wanted: Mapping[str, Path | str],
    *,
    cohort: str | None,
    novel: bool,
    hold_out: list[str],
    problems: list[str],
    check_destination: Callable[[], object],
) -> Request:
    """``source`` is the sample sheet, or why it is unreadable; ``problems`` are known already.

    ``check_destination`` is called once every file that the run will read is in the journal.
    """
    problems = [*problems, *_option_problems(wanted, novel, hold_out)]
    programs = ["fastp", *(name for kind in wanted for name in _PROGRAMS[kind])]
    programs += _ASSEMBLING * novel
    problems += tools.missing_software([*programs, "bash", "awk", "gzip"], ["snakemake", "dnaio"])
    versions = _versions(programs)
    databases = _find_databases(wanted, versions, problems)
    journal().inputs.update(file for found in databases.values() for file in found.files.values())
    try:
        if isinstance(source, InputError):
            raise source
        sheet = read_sample_sheet(source, folder, cohort, need_cohorts=novel)
    except InputError as error:
        tools.refuse([*problems, str(error)])
    journal().inputs.update(file for sample in sheet.samples for run in sample.runs for file in run)
    try:
        check_destination()
    except InputError as error:
        problems.append(str(error))
    lengths, faults = _probe_reads(sheet)
    held = []
    try:
        held = hold_outs(sheet, hold_out) if novel else []
    except InputError as error:
        problems.append(str(error))
    tools.refuse([*problems, *sheet.problems, *faults])
    notes = list(sheet.notes)
    if novel and sheet.cohort_column is None and not hold_out:
        text = (
            "The sheet is taken as one cohort, so every sample will shape the bins. If it holds "
            "several, name their column with --cohort."
        )
        notes.append(Note(text, warning=True))
    if "kraken" in databases:
        if not tools.installed("bracken"):
            notes.append(Note("Bracken is not installed, so there is no Bracken table."))
        elif not databases["kraken"].bracken_lengths:
            notes.append(Note("--kraken has no files of bracken-build, so Bracken is not run."))
        else:
            versions |= _versions(["bracken"])
    return Request(sheet, databases, held, lengths, versions, notes)


def _versions(programs: list[str]) -> dict[str, str]:
    # A companion, such as bowtie2-build, has the version of its main program.
    main = [name for name in dict.fromkeys(programs) if name.isalnum() and tools.installed(name)]
    return {name: tools.version(name) for name in main}


def _find_databases(
    wanted: Mapping[str, Path | str], versions: dict[str, str], problems: list[str]
) -> dict[str, Database]:
    """Those that are there. What is wrong with any is added to ``problems``."""
    databases = {}
    for kind, path in wanted.items():
        try:
            databases[kind] = find_database(kind, path)
            if kind == "humann" and tools.release(versions.get(kind, "")) >= (4,):
                databases["utility"] = find_utility(databases[kind], tools.humann_utility())
        except InputError as error:
            problems.append(str(error))
    for kind, database in databases.items():
        try:
            require_intact(kind, database)
        except InputError as error:
            problems.append(f"--{kind}: {error} Download or build it again.")
    markers = databases.get("metaphlan")
    if markers and (4, 2) <= tools.release(versions.get("metaphlan", "")) <= (4, 2, 2):
        needed = [markers.name + ending for ending in VIRAL_MARKERS]
        if absent := [name for name in needed if name not in markers.files]:
            problems.append(
                f"--metaphlan: {wanted['metaphlan']} lacks {listing(absent)}, which MetaPhlAn "
                f"{versions['metaphlan']} needs. Update MetaPhlAn, or run metaphlan --install."
            )
    return databases


def _option_problems(wanted: Mapping[str, object], novel: bool, hold_out: list[str]) -> list[str]:
    faults = {
        "Give a database: --centrifuge, --kraken, --metaphlan or --phages. crossbiome index "
        "builds them.": wanted.keys().isdisjoint([*PROFILERS, "phages"]),
        "--novel and --bins work on the reads that a classifier leaves. Give --centrifuge or "
        "--kraken.": (novel or "bins" in wanted) and wanted.keys().isdisjoint(CLASSIFIERS),
        "Give --novel to assemble new bins or --bins to use saved ones, but not both.": (
            novel and "bins" in wanted
        ),
        "--hold-out keeps cohorts out of the assembly, so it needs --novel.": (
            bool(hold_out) and not novel
        ),
        "--humann profiles the viral reads, so it needs --phages.": (
            "humann" in wanted and "phages" not in wanted
        ),
    }
    return [text for text, applies in faults.items() if applies]


def _probe_reads(sheet: SampleSheet) -> tuple[dict[str, int], list[str]]:
    """Each sample's read length, and the faults that its first reads show."""
    if find_spec("dnaio") is None:
        return {}, []
    from crossbiome.reads.fastq import read_length

    lengths, faults = {}, []
    for sample in sheet.samples:
        try:
            lengths[sample.name] = max(
                (read_length(list(map(str, run))) for run in sample.runs), default=0
            )
        except InputError as error:
            faults.append(f"Sample {sample.name!r}: {error}")
    return lengths, faults


def hold_outs(sheet: SampleSheet, names: list[str]) -> list[list[str]]:
    """For each set of bins, the cohorts that it must not see."""
    cohorts = sheet.cohorts
    if [name.casefold() for name in names] == ["none"] or (not names and len(cohorts) == 1):
        return [[]]
    if not names:
        return [[cohort] for cohort in cohorts]
    if sheet.cohort_column is None:
        raise InputError("--hold-out needs the column of cohorts. Name it with --cohort.")
    # A cohort's name may hold a comma itself.
    parts = [part for name in names for part in ([name] if name in cohorts else name.split(","))]
    held = sorted({choose(part, cohorts, "--hold-out cohort") for part in parts})
    if held == cohorts:
        raise InputError("--hold-out names every cohort, which leaves no reads to assemble.")
    return [held]
