"""The options of ``demo``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crossbiome.options.declaring import Output
from crossbiome.options.running import SeededOptions


@dataclass(frozen=True, kw_only=True)
class DemoOptions(SeededOptions):
    out: Annotated[Path | str | None, Output("folder", in_shell="demo-results")] = None
    """The folder for the simulated tables, the results and the report."""
