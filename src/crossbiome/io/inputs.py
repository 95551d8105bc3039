"""The files that a run reads, with their digests for its record."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crossbiome.data.journal import journal
from crossbiome.io.files import InputFile, folder_files, user_path


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@dataclass
class Inputs:
    """Opens files, and remembers their digests for the record."""

    digests: dict[str, str] = field(default_factory=dict)

    def open(self, source: Any) -> Any:
        """A path as an `InputFile`, and anything else as it is."""
        if not is_path(source):
            return source
        file = InputFile.at(source)
        journal().inputs.add(user_path(source))
        self._record(Path(source), file.digest())
        return file

    def open_folder(self, folder: Path, others: Sequence[Any]) -> list[InputFile]:
        """A folder's files, apart from those that are given as something else."""
        apart = {user_path(other).resolve() for other in others if is_path(other)}
        files = [f for f in folder_files(folder) if f.path and f.path.resolve() not in apart]
        contents = "".join(f"{file.digest()} {Path(file.name).name}\n" for file in files)
        self._record(folder.resolve(), hashlib.sha256(contents.encode()).hexdigest())
        return files

    def _record(self, path: Path, digest: str) -> None:
        """Under the shortest ending of its path that tells it from the other inputs."""
        endings = ("/".join(path.parts[-length:]) for length in range(1, len(path.parts) + 1))
        name = next((e for e in endings if self.digests.get(e, digest) == digest), f"./{path}")
        self.digests[name] = digest
