"""Each command's ``run``, with the shared options explained and sorted into panels.

Cyclopts reads the text under an option only in the class that a command names, not in its bases.
"""

import ast
from collections.abc import Callable
from importlib import import_module
from inspect import getsource
from itertools import pairwise
from types import UnionType
from typing import Annotated, Any, TypedDict, Unpack, get_args

from cyclopts import Group, Parameter


from crossbiome import old_options as options

_PANELS = {
    "StudyOptions": "Outcome",
    "ModelOptions": "Outcome",
    "SampleOptions": "Samples",
    "ValidationOptions": "Validation",
    "PipelineOptions": "Pipeline",
    "ClinicalOptions": "Clinical use",
    "ScrutinyOptions": "Further analyses",
    "PredictOptions": "Scoring",
    "ScanOptions": "Scan",
    "GenotypeOptions": "Variants",
    "VariantOptions": "Variants",
    "AdjustmentOptions": "Adjustment",
    "RunOptions": "Running",
    "ReadOptions": "Reading the files",
}
_GROUPS = {title: Group(title, sort_key=place) for place, title in enumerate(_PANELS.values(), 1)}


def _classes(group: type) -> dict[str, ast.ClassDef]:
    modules = {options, import_module(group.__module__)}
    nodes = (node for module in modules for node in ast.parse(getsource(module)).body)
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}


def _parameters(name: str, classes: dict[str, ast.ClassDef]) -> dict[str, Parameter]:
    """How the command line shows the options that a class inherits or declares."""
    if name not in classes:
        return {}
    shown: dict[str, Parameter] = {}
    for base in classes[name].bases:
        shown |= _parameters(ast.unparse(base), classes)
    group = _GROUPS[_PANELS.get(name, "Running")]
    return shown | {
        ast.unparse(field.target): Parameter(
            help=" ".join(ast.literal_eval(text.value).split()), group=group
        )
        for field, text in pairwise(classes[name].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _as_typed(kind: Any) -> Any:
    """A shell needs only the first of the types that Python takes: PATH, and not PATH|STR."""
    return get_args(kind)[0] if isinstance(kind, UnionType) else kind


def __getattr__(command: str) -> Callable[..., None]:
    if command.startswith("_"):
        raise AttributeError(command)
    run = import_module(f"crossbiome.old_cli.{command}").run
    # A command with subcommands is an App, which has no annotations.
    if "options" in getattr(run, "__annotations__", ()) and not hasattr(run, "explained"):
        (group,) = get_args(run.__annotations__["options"])
        shown = _parameters(group.__name__, _classes(group))
        fields: Any = {
            name: Annotated[_as_typed(kind), shown[name]] if name in shown else kind
            for name, kind in group.__annotations__.items()
        }
        explained = TypedDict(group.__name__, fields, total=False)  # type: ignore[misc]
        run.__annotations__["options"], run.explained = Unpack[explained], True
    return run
