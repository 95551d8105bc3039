"""The options of how a command runs, and where its result goes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crossbiome.options.declaring import Count, Options, Output


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Running."""

    threads: Count | None = None
    """Threads to use (default: all cores). The result does not depend on it."""


@dataclass(frozen=True, kw_only=True)
class OutputOptions(RunOptions):
    """Running."""

    out: Annotated[Path | str | None, Output("folder", in_shell="results")] = None
    """The folder for the tables, figures and report."""
    force: bool = False
    """Replace an earlier result at --out."""

    def destinations(self) -> list[tuple[str, Output, Path]]:
        """What the run writes, each with the option that names it."""
        return [(option.flag, mark, Path(path)) for option, mark, path in self.marked(Output)]


@dataclass(frozen=True, kw_only=True)
class SeededOptions(OutputOptions):
    """Running."""

    seed: int = 0
    """Seed of all randomness."""
