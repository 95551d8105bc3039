"""Running a plan with Snakemake, so that it can be killed at any moment and started again."""

import fcntl
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crossbiome.errors import InputError
from crossbiome.execution.progress import progress
from crossbiome.reads.outputs import require_room
from crossbiome.reads.plan import Job, Plan
from crossbiome.reads.scheduling import Schedule, schedule
from crossbiome.reads.tools import WORKFLOW, last_words

WORK = ".crossbiome-work"
_LOCK = "run.lock"
_PROGRESS = re.compile(rb"\d+ of \d+ steps \(")
# Its input closes when this process ends, even by SIGKILL. It then stops Snakemake's process
# group, gently at first so that jobs on a cluster are cancelled.
_WATCHDOG = """
read -r _
kill -INT -- -$0 || exit 0
for _ in {1..50}; do sleep 0.1; kill -0 -- -$0 || exit 0; done
kill -KILL -- -$0
"""


def check_work(out: Path, inputs: Iterable[Path]) -> None:
    """Jobs clear and overwrite what is in the work folder, so nothing there may be the user's."""
    work = Path(os.path.realpath(out / WORK))
    if work.is_dir() and not (work / _LOCK).exists() and any(work.iterdir()):
        raise InputError(f"{out / WORK} holds files of yours. Move them, or choose another --out.")
    for path in sorted(inputs):
        if work in Path(os.path.realpath(path)).parents:
            raise InputError(
                f"The input {path} lies among this run's work files. Copy it elsewhere, or choose "
                "another --out."
            )


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """The work folder, for this run alone. The system lifts the lock when the process ends."""
    work = out.resolve() / WORK
    try:
        work.mkdir(parents=True, exist_ok=True)
        with (work / _LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield work
    except BlockingIOError:
        raise InputError(
            f"Another run of profile is working in {out}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot work in {error.filename or work}: {error.strerror or error}. All finished "
            "work is kept. Correct this, and give the same command again."
        ) from error


def is_done(job: Job, work: Path) -> bool:
    return (work / job.folder / "done").exists()


def execute(plan: Plan, work: Path, threads: int | None, options: list[str]) -> None:
    """Do the jobs that are not done. ``options`` go to Snakemake as they are."""
    waiting = [job for job in plan.jobs.values() if not is_done(job, work)]
    if not waiting:
        return
    planned = schedule(options, threads)
    command = [
        sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile"),
        "--directory", str(work), "--configfile", str(work / "plan.json"),
        "--rerun-triggers", "mtime", "--rerun-incomplete", "--drop-metadata", "--nolock",
        "--keep-going", "--scheduler", "greedy", *planned.options,
    ]  # fmt: skip
    with (work / "jobs.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits until the jobs of a killed run have stopped
        _lay_out(plan, work, planned)
        for job in waiting:
            _log(job, work).unlink(missing_ok=True)
        _supervise(command, work / "snakemake.log", lock.fileno(), len(waiting))
    _require_done(waiting, work)


def _log(job: Job, work: Path) -> Path:
    return work / "logs" / f"{job.step}-{job.key}.log"


def _lay_out(plan: Plan, work: Path, planned: Schedule) -> None:
    jobs = {key: {"step": j.step, "needs": j.needs} | j.facts for key, j in plan.jobs.items()}
    config = {"threads": planned.threads, "assembly_mb": planned.assembly_mb, "jobs": jobs}
    texts = plan.texts | {"plan.json": json.dumps(config)}
    for name in (*texts, *plan.links):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).unlink(missing_ok=True)
    for name, text in texts.items():
        (work / name).write_text(text)
    for name, target in plan.links.items():
        (work / name).symlink_to(target)


def _supervise(command: list[str], log: Path, lock: int, jobs: int) -> None:
    with (
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as snakemake,
        subprocess.Popen(
            ["bash", "-c", _WATCHDOG, str(snakemake.pid)], stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
            pass_fds=[lock],
        ),
        log.open("wb", buffering=0) as said,
        progress("Profiling", jobs) as advance,
    ):  # fmt: skip
        for line in snakemake.stdout or ():
            said.write(line)
            if _PROGRESS.search(line):
                advance()
        snakemake.wait()


def _require_done(jobs: list[Job], work: Path) -> None:
    undone = [job for job in jobs if not is_done(job, work)]
    if not undone:
        return
    require_room(work)  # on a full disk, the logs say nothing
    failures = [
        f"{job.subject}, step {job.step}: {last_words(log)} (Log: {log})"
        for job in undone
        if (log := _log(job, work)).exists()
    ]
    log = work / "snakemake.log"
    raise InputError(
        "\n".join(failures or [f"Snakemake stopped early: {last_words(log)} (Log: {log})"])
        + "\nAll finished work is kept. Correct this, or take the sample off the sheet, and give "
        "the same command again."
    )
