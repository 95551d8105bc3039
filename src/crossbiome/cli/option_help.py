"""Each command's ``run``, with the shared options explained and sorted into panels.

Cyclopts reads the text under an option only in the class that a command names, not in its bases.
"""

import ast
from collections.abc import Callable
from importlib import import_module
from inspect import getsource
from itertools import pairwise
from typing import Annotated, Any, TypedDict, Unpack, get_args

from cyclopts import Group, Parameter

from crossbiome import model_options, options, scan_options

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
    "VariantOptions": "Variants",
    "AdjustmentOptions": "Adjustment",
    "RunOptions": "Running",
    "ReadOptions": "Reading the files",
}
_GROUPS = {title: Group(title, sort_key=place) for place, title in enumerate(_PANELS.values(), 1)}


def _parameters() -> dict[str, dict[str, Parameter]]:
    """For each class of options, how the command line shows those that it declares itself."""
    found: dict[str, dict[str, Parameter]] = {}
    for module in (options, model_options, scan_options):
        for node in ast.parse(getsource(module)).body:
            if isinstance(node, ast.ClassDef):
                group = _GROUPS[_PANELS[node.name]] if node.name in _PANELS else _GROUPS["Running"]
                found[node.name] = {
                    ast.unparse(field.target): Parameter(
                        help=" ".join(ast.literal_eval(text.value).split()), group=group
                    )
                    for field, text in pairwise(node.body)
                    if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
                }
    return found


def __getattr__(command: str) -> Callable[..., None]:
    if command.startswith("_"):
        raise AttributeError(command)
    run = import_module(f"crossbiome.cli.{command}").run
    if "options" in run.__annotations__ and not hasattr(run, "explained"):
        (group,) = get_args(run.__annotations__["options"])
        declared = _parameters()
        shown = {name: how for own in reversed(declared.values()) for name, how in own.items()}
        shown |= declared.get(group.__name__, {})
        fields: Any = {
            name: Annotated[kind, shown[name]] if name in shown else kind
            for name, kind in group.__annotations__.items()
        }
        explained = TypedDict(group.__name__, fields, total=False)  # type: ignore[misc]
        run.__annotations__["options"], run.explained = Unpack[explained], True
    return run
