"""Writing files and folders so that they appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crossbiome.data.errors import InputError

RESULT_MARKER = "run.json"


def check_file_target(path: Path, *, force: bool) -> None:
    """Refuse a destination before any long work is spent on it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another --out, or replace it with --force.")


def check_folder_target(path: Path, *, force: bool) -> None:
    """Refuse a destination. Even ``force`` replaces only an earlier result."""
    if path.is_file():
        raise InputError(f"{path} is a file. Give --out the name of a folder.")
    if not path.exists() or not any(path.iterdir()):
        return
    if not (path / RESULT_MARKER).is_file():
        raise InputError(
            f"{path} holds files that are no crossbiome result. Give --out a new or empty folder."
        )
    if not force:
        raise InputError(
            f"{path} holds an earlier result. Choose another --out, or replace it with --force."
        )


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A scratch folder on the destination's file system, where renaming is atomic."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".crossbiome-") as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def new_file(path: Path, *, force: bool) -> Iterator[Path]:
    """Yields a path to write; it becomes ``path`` if the block ends well."""
    check_file_target(path, force=force)
    path = path.resolve()
    with _beside(path) as scratch:
        yield scratch / path.name
        check_file_target(path, force=force)
        (scratch / path.name).replace(path)


@contextmanager
def new_folder(path: Path, *, force: bool) -> Iterator[Path]:
    """Yields a folder to fill; it becomes ``path`` if the block ends well."""
    check_folder_target(path, force=force)
    path = path.resolve()
    with _beside(path) as scratch:
        staged, earlier = scratch / "new", scratch / "earlier"
        staged.mkdir()
        yield staged
        check_folder_target(path, force=force)
        try:
            if path.exists():
                path.rename(earlier)
            staged.rename(path)
        finally:
            if earlier.exists() and not path.exists():
                earlier.rename(path)
