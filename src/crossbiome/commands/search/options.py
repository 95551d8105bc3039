"""The options of ``search``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from crossbiome.errors import InputError
from crossbiome.options.declaring import Input, Output
from crossbiome.options.models import ValidationOptions

GridName: TypeAlias = Literal["midx", "midx-adenoma", "midx-screen"]


@dataclass(frozen=True, kw_only=True)
class SearchOptions(ValidationOptions):
    grid: Annotated[GridName | str | Path | Mapping[str, Any] | None, Input()] = None
    """midx, midx-adenoma, midx-screen or a TOML file; in Python, also a mapping from stages to
    lists of choices. Options such as --model replace that stage."""
    race: bool = False
    """Drop pipelines as soon as they clearly trail the leader."""
    cache: Annotated[Path | str | None, Output("cache")] = None
    """A file that keeps finished work for later searches. A killed search resumes without it."""

    def check(self) -> None:
        super().check()
        if len(self.scheme) > 1:
            raise InputError("search ranks pipelines under one --scheme. Choose one.")
