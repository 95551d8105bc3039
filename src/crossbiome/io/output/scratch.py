"""The hidden folder in which one destination is prepared, by one run at a time.

Its name follows from the destination's, so the next run finds and clears what a killed one left.
"""

import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from crossbiome.errors import InputError
from crossbiome.execution.signals import before_termination

SCRATCH_PREFIX = ".crossbiome-"
_MOVES = ".moves.json"


def scratch_for(folder: Path, destination: Path) -> Path:
    name = "" if destination == folder else destination.name
    return folder / f"{SCRATCH_PREFIX}{zlib.crc32(os.fsencode(name)):08x}"


@contextmanager
def scratch_in(folder: Path, destination: Path) -> Iterator[Path]:
    """An empty folder on the destination's file system, where renaming is atomic."""
    scratch = scratch_for(folder, destination)
    lock = FileLock(scratch.with_suffix(".lock"))

    def leave() -> None:
        if not lock.is_locked:
            return
        try:
            _clear(scratch)
            with suppress(OSError):  # on Windows, the library removes it
                Path(lock.lock_file).unlink()
        finally:
            lock.release()

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with before_termination(leave):
            try:
                _acquire(lock, destination)
                _clear(scratch)
                scratch.mkdir()
                yield scratch
            finally:
                leave()
    except OSError as error:
        raise InputError(f"Cannot write {destination}: {error.strerror or error}.") from error


def _acquire(lock: BaseFileLock, destination: Path) -> None:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("crossbiome").warning("Waiting: another run is writing %s.", destination)
        lock.acquire()


def move_all(moves: list[tuple[Path, Path]], scratch: Path) -> None:
    """Rename each source to its target. Unless the last is reached, all are undone later."""
    names = [[str(path.relative_to(scratch.parent)) for path in move] for move in moves]
    draft = scratch / f"{_MOVES}.draft"
    draft.write_text(json.dumps(names))
    draft.rename(scratch / _MOVES)
    for source, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
    (scratch / _MOVES).unlink()


def settle(folder: Path) -> None:
    """Wait for the run that is replacing a folder's result or, if it was killed, undo its moves."""
    if (scratch_for(folder, folder) / _MOVES).is_file():
        with scratch_in(folder, folder):
            pass


def _clear(scratch: Path) -> None:
    if (scratch / _MOVES).is_file():
        _undo(scratch)
    if scratch.exists():
        shutil.rmtree(scratch)


def _undo(scratch: Path) -> None:
    folder = scratch.parent.resolve()
    try:
        moves = [(folder / a, folder / b) for a, b in json.loads((scratch / _MOVES).read_bytes())]
        if not all(path.parent.resolve().is_relative_to(folder) for m in moves for path in m):
            raise ValueError("it names files elsewhere")
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{scratch} was left by a killed run, and cannot be undone ({error}). Move it away."
        ) from error
    if moves and moves[-1][0].exists():
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
    (scratch / _MOVES).unlink()
