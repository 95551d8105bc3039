"""The options of ``longitudinal``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crossbiome.errors import InputError
from crossbiome.options.declaring import Names, Output
from crossbiome.options.running import SeededOptions
from crossbiome.options.series import KnockoffOptions, SeriesOptions
from crossbiome.options.studies import StudyOptions


@dataclass(frozen=True, kw_only=True)
class LongitudinalOptions(SeriesOptions, KnockoffOptions, StudyOptions, SeededOptions):
    outcome_feature: str | None = None
    """A taxon of the table as the response, in place of --outcome."""
    covariates: Names = ()
    """Metadata columns to adjust for, comma-separated. --cohort is one too."""
    cache: Annotated[Path | str | None, Output("cache")] = None
    """A file that keeps finished repeats for later runs. A killed run resumes without it."""

    def check(self) -> None:
        super().check()
        if bool(self.outcome) == bool(self.outcome_feature):
            raise InputError(
                "Name the response with either --outcome, for a column, or --outcome-feature, for "
                "a taxon of the table."
            )
