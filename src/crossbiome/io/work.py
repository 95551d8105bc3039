"""Where a long command keeps large files while it runs."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossbiome.data.errors import InputError
from crossbiome.data.journal import journal
from crossbiome.io.scratch import scratch_in


@contextmanager
def work_folder(out: Path | str | None) -> Iterator[Path]:
    """A place beside ``out`` for one run at a time. What a failed run put there is kept."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="crossbiome-") as folder:
            yield Path(folder)
        return
    path = Path(f"{Path(out).resolve()}.crossbiome-work")
    if held := [own for own in journal().inputs if path in Path(os.path.realpath(own)).parents]:
        raise InputError(f"{held[0]} lies in {path}, which this run deletes. Choose another --out.")
    with scratch_in(path.parent, path):
        try:
            yield path
            shutil.rmtree(path, ignore_errors=True)
        finally:
            with suppress(OSError):  # it holds work, or is gone
                path.rmdir()
