"""The options of ``simulate genotypes``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crossbiome.errors import InputError
from crossbiome.options.declaring import Output
from crossbiome.options.running import SeededOptions
from crossbiome.options.simulating import PlantingOptions, PopulationOptions
from crossbiome.options.studies import ReadOptions, TableInputs


@dataclass(frozen=True, kw_only=True)
class SimulateGenotypesOptions(
    TableInputs, PopulationOptions, PlantingOptions, ReadOptions, SeededOptions
):
    features: int | None = None
    """Without TABLE, how many features to make (default 100)."""
    out: Annotated[Path | str, Output("folder")] = "results"
    """The folder for genotypes.bed, .bim and .fam, and the tables."""

    @property
    def has_table(self) -> bool:
        return bool(self.given(TableInputs) or self.given(ReadOptions))

    def check(self) -> None:
        super().check()
        if self.has_table and self.features is not None:
            raise InputError(
                "--features applies only without a TABLE. To pool features, use --level."
            )
