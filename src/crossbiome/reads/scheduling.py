"""Where Snakemake will run the jobs, and with how many cores and how much memory."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from crossbiome.errors import InputError
from crossbiome.execution.threads import thread_budget

_CLUSTER_THREADS = 8
_CLUSTER_ASSEMBLY_MB = 128_000
_UNSAFE_IN_JOB_SCRIPTS = re.compile(r"""["'$`\\{}]""")
# Only Snakemake knows where its profiles are, and how they combine with its options.
_ASK_SNAKEMAKE = """
import json, sys
from snakemake.cli import parse_args
settings = parse_args(sys.argv[1:])[1]
print(json.dumps([settings.executor, settings.cores]))
"""


@dataclass(frozen=True)
class Schedule:
    """``options`` go to Snakemake. ``threads`` are the most that one job takes."""

    options: list[str]
    threads: int
    assembly_mb: int


def snakemake_options(text: str, out: Path) -> list[str]:
    """The words of --snakemake."""
    try:
        options = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--snakemake: {error}. Check its quotes.") from error
    named = any(re.match(r"(--profile|--executor|-e)(=|$)", option) for option in options)
    may_be_remote = named or os.environ.get("SNAKEMAKE_PROFILE")
    if may_be_remote and (unsafe := _UNSAFE_IN_JOB_SCRIPTS.search(os.path.realpath(out))):
        raise InputError(
            f"Snakemake's job scripts for clusters would misread the {unsafe[0]} in "
            f"{os.path.realpath(out)}. Choose another --out."
        )
    return options


def schedule(options: list[str], threads: int | None) -> Schedule:
    """On a cluster, ``--cores`` would cap all jobs together, so only a local run is given it."""
    executor, cores = _settings(options)
    if executor not in (None, "local", "dryrun", "touch"):
        return Schedule(options, threads or _CLUSTER_THREADS, _CLUSTER_ASSEMBLY_MB)
    cores = threads or cores or thread_budget()
    return Schedule(["--cores", str(cores), *options], cores, _local_megabytes())


def _settings(options: list[str]) -> tuple[str | None, int | None]:
    """The executor and cores that the options, their profile or $SNAKEMAKE_PROFILE name."""
    if not options and not os.environ.get("SNAKEMAKE_PROFILE"):
        return None, None
    asked = subprocess.run(
        [sys.executable, "-c", _ASK_SNAKEMAKE, *options],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    try:
        executor, cores = json.loads(asked.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        reason = (asked.stderr or asked.stdout).strip().rpartition("\n")[2]
        raise InputError(f"Snakemake refuses --snakemake or $SNAKEMAKE_PROFILE: {reason}") from None
    return executor, cores


def _local_megabytes() -> int:
    """The machine's memory, or what a container or a scheduler grants this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, name = line.split(":", 2)
        group = Path("/sys/fs/cgroup", controller, name.lstrip("/"))
        for folder in (group, *group.parents):
            for file in ("memory.max", "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # there is none, or it says "max"
                    limits.append(int((folder / file).read_text()))
    return min(limits) // 10**6
