"""Handing the winner of a search to another command."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from crossbiome.errors import InputError
from crossbiome.io.inputs import is_path
from crossbiome.io.output.result import Result, load_result

WINNER_FILE = "best.toml"
Options = TypeVar("Options", bound=Mapping[str, Any])


def with_winner(options: Options) -> Options:
    """Where ``pipeline`` is a search or its folder, the winner's stages in its place."""
    found: Any = options.get("pipeline")
    if is_path(found) and Path(found).is_dir():
        found = load_result(found)
    if not isinstance(found, Result):
        return options
    if WINNER_FILE not in found.files:
        raise InputError(
            f"--pipeline takes a TOML file or a result of search, and this is of {found.command}."
        )
    given = {k: v for k, v in options.items() if k != "pipeline" and v is not None}
    return cast(Options, tomllib.loads(found.files[WINNER_FILE]) | given)
