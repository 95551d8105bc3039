"""Writing files and folders so that they appear whole or not at all, and destroy nothing else."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from crossbiome.data.errors import InputError
from crossbiome.io.files import user_path
from crossbiome.io.scratch import SCRATCH_PREFIX, move_all, scratch_for, scratch_in, settle

RESULT_MARKER = "run.json"
WRITTEN = "written"
"""The marker's list of the files that crossbiome wrote. All others are the user's."""
_UNWRITTEN = (
    ".xlsx", ".xls", ".ods", ".parquet", ".feather", ".biom", ".h5ad", ".qza", ".rds", ".zst",
)  # fmt: skip


def check_file_target(path: Path, *, force: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse a destination before any long work is spent on it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    _spare_inputs(path, [path], inputs)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe. Give --out the name of a file.")
    if path.suffix.casefold() in _UNWRITTEN:
        raise InputError(f"crossbiome writes no {path.suffix} file. For tables, use .tsv or .csv.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another --out, or replace it with --force.")
    _require_writable(path.resolve().parent, path)


def check_folder_target(path: Path, *, force: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse a destination. Even ``force`` replaces only an earlier result."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give --out the name of a folder.")
    _require_writable(path.resolve(), path)
    settle(path)
    if not path.exists() or all(entry.name.startswith(SCRATCH_PREFIX) for entry in path.iterdir()):
        return
    if not (earlier := _earlier_result(path)):
        raise InputError(
            f"{path} holds files that are no crossbiome result. Give --out a new or empty folder."
        )
    _spare_inputs(path, earlier, inputs)
    if not force:
        raise InputError(
            f"{path} holds an earlier result. Choose another --out, or replace it with --force."
        )


def _spare_inputs(destination: Path, replaced: list[Path], inputs: Iterable[object]) -> None:
    """A folder of inputs may hold a result folder, but none of its own files is replaced."""
    replaced = [path.resolve() for path in replaced if path.exists()]
    for source in inputs:
        if not isinstance(source, str | Path):
            continue
        read = user_path(source)
        if read.is_file() and any(path.samefile(read) for path in replaced):
            raise InputError(f"This would replace the input {source}. Choose another --out.")
        holds_result = destination.is_dir() and read.resolve() in destination.resolve().parents
        if not holds_result and any(read.resolve() in path.parents for path in replaced):
            raise InputError(
                f"This would replace a file of the input folder {source}. Choose another --out."
            )


def _require_writable(folder: Path, destination: Path) -> None:
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        obstacle = "read-only" if nearest.is_dir() else "a file"
        raise InputError(
            f"Cannot write {destination}, because {nearest} is {obstacle}. Choose another --out."
        )


def _files(folder: Path) -> list[str]:
    """Their relative names, the marker's last."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(names, key=lambda name: (name == RESULT_MARKER, name))


def _earlier_result(folder: Path) -> list[Path]:
    """The files that crossbiome wrote there, the marker first. None without a sound marker."""
    try:
        written = set(json.loads((folder / RESULT_MARKER).read_bytes())[WRITTEN])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []
    return [folder / name for name in reversed(_files(folder)) if name in written]


@contextmanager
def new_file(path: Path, *, force: bool) -> Iterator[Path]:
    """Yields a path to write; it becomes ``path`` if the block ends well."""
    check_file_target(path, force=force)
    path = path.resolve()
    with scratch_in(path.parent, path) as scratch:
        yield scratch / path.name
        check_file_target(path, force=force)
        (scratch / path.name).replace(path)


@contextmanager
def new_folder(path: Path, *, force: bool) -> Iterator[Path]:
    """Yields a folder to fill with a result; it becomes ``path`` if the block ends well."""
    check_folder_target(path, force=force)
    path = path.resolve()
    with ExitStack() as held:
        # Another run may make the folder while this one waits for the scratch beside it.
        if not path.exists() or scratch_for(path.parent, path).with_suffix(".lock").exists():
            scratch = held.enter_context(scratch_in(path.parent, path))
        if path.exists():
            scratch = held.enter_context(scratch_in(path, path))
        staged = scratch / "new"
        staged.mkdir()
        yield staged
        marker = staged / RESULT_MARKER
        record = json.loads(marker.read_bytes()) | {WRITTEN: _files(staged)}
        marker.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        check_folder_target(path, force=force)
        if path.exists():
            _exchange(staged, path, scratch)
        else:
            staged.rename(path)


def _exchange(staged: Path, folder: Path, scratch: Path) -> None:
    """Swap the results file by file: the folder may be a shell's, a mount, or hold other work.

    The marker leaves first and arrives last, so a folder that has one is whole.
    """
    earlier, aside = _earlier_result(folder), []
    arriving = [(staged / name, folder / name) for name in _files(staged)]
    for target in sorted({target for _, target in arriving}.difference(earlier)):
        kept = target
        while os.path.lexists(kept):
            kept = kept.with_stem(f"{kept.stem}.yours")
        if kept != target:
            aside.append((target, kept))
    leaving = [(path, scratch / "old" / path.relative_to(folder)) for path in earlier]
    move_all([*leaving, *aside, *arriving], scratch)
    for target, kept in aside:
        logging.getLogger("crossbiome").warning("Your %s is now %s.", target, kept.name)
    for emptied in {path.parent for path in earlier} - {folder}:
        with suppress(OSError):  # it is still in use
            emptied.rmdir()
