"""The options of ``correct``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from crossbiome.options.declaring import Names, Output
from crossbiome.options.running import SeededOptions
from crossbiome.options.studies import StudyOptions, TableInputs


@dataclass(frozen=True, kw_only=True)
class CorrectOptions(TableInputs, StudyOptions, SeededOptions):
    method: Literal["combat", "limma", "mmuphin", "conqur"] = "combat"
    """How to correct. mmuphin needs abundances, and conqur read counts."""
    covariates: Names = ()
    """Metadata columns whose effects are to be kept, comma-separated."""
    reference: str | None = None
    """The cohort that the others are brought to. combat and limma leave it as it is; conqur takes
    the largest by default, and can move its counts too. Not for mmuphin."""
    transform: Literal["clr", "none"] | None = None
    """What combat and limma work on and return. By default abundances become centred log-ratios
    (clr), and concentrations are corrected as logarithms and returned as concentrations."""
    out: Annotated[Path | str | None, Output("file", in_shell="corrected.tsv")] = None
    """The samples x features table to write, as .tsv or .csv."""
    report: Annotated[Path | str | None, Output("folder")] = None
    """A folder for a page with ordination plots, before and after."""
