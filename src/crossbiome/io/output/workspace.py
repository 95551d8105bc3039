"""Where a long command keeps large files while it runs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossbiome.data.journal import journal
from crossbiome.errors import InputError
from crossbiome.io.output.scratch import SCRATCH_PREFIX, scratch_in

WORKSPACE = f"{SCRATCH_PREFIX}work"


@contextmanager
def open_workspace(out: Path | None, *, keep: bool = False) -> Iterator[Path]:
    """A hidden folder in ``out``, for one run at a time. What a failed run put there is kept."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="crossbiome-") as folder:
            yield Path(folder)
        return
    path, made = out.resolve() / WORKSPACE, not out.exists()
    if held := [own for own in journal().inputs if path in Path(os.path.realpath(own)).parents]:
        raise InputError(f"{held[0]} lies in {path}, which this run clears. Choose another --out.")
    try:
        with scratch_in(path.parent, path):
            path.mkdir(exist_ok=True)
            yield path
            if not keep:
                shutil.rmtree(path, ignore_errors=True)
    finally:
        for unused in (path, path.parent)[: 1 + made]:
            with suppress(OSError):  # it holds work or a result, or is gone
                unused.rmdir()
