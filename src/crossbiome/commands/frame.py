"""What every command does around its own work."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args

from crossbiome.data.journal import Journal, Note, announce, new_journal
from crossbiome.errors import InputError, counted
from crossbiome.io.files import user_path
from crossbiome.io.inputs import is_path

Options = ParamSpec("Options")
Returned = TypeVar("Returned")

_DESTINATIONS = ("out", "report", "cache")
_READINGS_SHOWN = 12
log = logging.getLogger("crossbiome")


def command(work: Callable[Options, Returned]) -> Callable[Options, Returned]:
    """Keep a journal of the run, protect its inputs, and show its notes however it ends."""

    @wraps(work)
    def run(*inputs: Options.args, **options: Options.kwargs) -> Returned:
        with new_journal() as opened:
            named = dict(zip(signature(work).parameters, inputs, strict=False)) | options
            for name in set(_path_options(work)).intersection(named):
                paths = opened.outputs if name in _DESTINATIONS else opened.inputs
                paths.update(_paths_in(named[name]))
                if name in options and is_path(named[name]):
                    options[name] = _expanded(named[name])
            try:
                returned = work(*inputs, **options)
            except (InputError, OSError) as error:
                _explain(error, opened)
                raise
            if "out" in signature(work).parameters:
                announce(list(opened.notes))
                _show_readings(opened)
            return returned

    return run


def _explain(error: Exception, opened: Journal) -> None:
    """Show what was noted before a failure, which often has its cause there."""
    reasons = list(opened.left_out.values())
    notes = list(opened.notes) + [
        Note(f"Left out: {counted(reasons.count(reason), 'sample')} ({reason}).")
        for reason in list(dict.fromkeys(reasons))[:_READINGS_SHOWN]
    ]
    announce(notes)
    _show_readings(opened)
    for note in notes:
        error.add_note(f"Note: {note.text}")


def _show_readings(opened: Journal) -> None:
    readings = list(opened.readings.values())
    for reading in readings[:_READINGS_SHOWN]:
        log.info("%s", reading)
    if len(readings) > _READINGS_SHOWN:
        log.info("%s more were read.", len(readings) - _READINGS_SHOWN)


def _path_options(work: Callable[..., Any]) -> Iterator[str]:
    """The options that can name a file. ``--outcome bmi --out bmi`` names only one."""
    for name, parameter in signature(work).parameters.items():
        kinds = {name: parameter.annotation}
        if parameter.kind is Parameter.VAR_KEYWORD:
            kinds = {}
            for group in get_args(parameter.annotation):
                kinds |= group.__annotations__
        yield from (option for option, kind in kinds.items() if _may_be_path(kind))


def _may_be_path(kind: Any) -> bool:
    return kind in (Path, Any) or any(map(_may_be_path, get_args(kind)))


def _paths_in(value: Any) -> list[Path]:
    if isinstance(value, dict):
        value = [value.get(name) for name in ("manifest", "taxonomy", "synonyms")]
    if isinstance(value, list | tuple):
        return [path for item in value for path in _paths_in(item)]
    return [user_path(value)] if is_path(value) else []


def _expanded(path: Any) -> Any:
    return user_path(path) if os.fspath(path).startswith("~") else path
