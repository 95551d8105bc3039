"""Finding and running the programs that do the heavy work."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from crossbiome.errors import InputError, how_to_install, listing
from crossbiome.execution.threads import thread_budget
from crossbiome.reads.outputs import require_room

WORKFLOW = Path(__file__).parent / "workflow"
_VERSION_OPTIONS = {"metabat2": "--help", "bracken": "-v"}
_VERSION = re.compile(r"(?i:version |v|^\w+ )(?:2:)?(\d+\.\d+(?:\.\d+)*)", re.MULTILINE)


def installed(program: str) -> bool:
    return shutil.which(program) is not None


def missing_software(programs: Iterable[str], libraries: Iterable[str] = ()) -> list[str]:
    """What to tell the user about those that are not installed."""
    problems = []
    if absent := [name for name in dict.fromkeys(programs) if not installed(name)]:
        problems.append(
            f"Not on the PATH: {listing(absent, 20)}. Install them with your package manager, or "
            f"with conda from {WORKFLOW / 'environment.yaml'}."
        )
    if absent := [name for name in libraries if find_spec(name) is None]:
        problems.append(f"Python lacks {listing(absent)}. {how_to_install('reads')}")
    return problems


def refuse(problems: list[str]) -> None:
    """Name everything that is wrong at once."""
    if len(problems) > 1:
        raise InputError("\n- ".join([f"{len(problems)} things need attention:", *problems]))
    if problems:
        raise InputError(problems[0])


def _said(*command: str) -> str:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ).stdout


def version(program: str) -> str:
    found = _VERSION.search(_said(program, _VERSION_OPTIONS.get(program, "--version")))
    return found[1] if found else "(version unknown)"


def release(version: str) -> tuple[int, ...]:
    """A version's numbers, to compare. Empty if it is unknown."""
    return tuple(int(part) for part in version.split(".") if part.isdigit())


def humann_utility() -> Path | None:
    """The utility database that HUMAnN's own configuration names."""
    said = _said("humann_config", "--print") if installed("humann_config") else ""
    found = re.search(r"utility_mapping = (.+)", said)
    return Path(found[1]) if found else None


def last_words(log: Path) -> str:
    """The end of a log, where programs say what went wrong."""
    lines = [line.strip() for line in log.read_text(errors="replace").splitlines()]
    return " / ".join([line for line in lines if line][-3:])[-1500:] or "It left no message."


def run(folder: Path, *command: object) -> None:
    """Run a program on names within ``folder``: several pass their arguments on to a shell."""
    log = folder / "build.log"
    # Kraken 2 refuses more threads than this allows, and clusters often set it to 1.
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_budget())}
    with log.open("ab") as said:
        status = subprocess.call(
            list(map(str, command)),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
        )
    require_room(folder)
    if status:
        raise InputError(f"{command[0]} failed with status {status}: {last_words(log)}")
