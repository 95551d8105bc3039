"""What is predicted or tested."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from crossbiome.data.columns import fold, labels, numbers, tally
from crossbiome.data.conditions import has_label
from crossbiome.data.errors import InputError, listing

# With two classes, one of these settles which is the control.
_CONTROL_NAMES = frozenset({"control", "controls", "ctr", "ctrl", "healthy", "0", "no", "false"})


@dataclass(frozen=True)
class Outcome:
    """How a metadata column is read as a response.

    A binary outcome is 1 for the ``case`` labels and 0 for the ``control`` labels. A multiclass
    outcome is the position in ``classes``.
    """

    column: str
    kind: Literal["binary", "multiclass", "numeric"]
    case: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.kind != "binary":
            return self.column
        return f"{' or '.join(self.case)} against {' or '.join(self.control)}"

    def encode(self, values: pd.Series) -> np.ndarray:
        """The response as floats; NaN where the value is missing or in no class."""
        if self.kind == "numeric":
            return np.asarray(numbers(values), dtype=float)
        codes = {fold(label): float(code) for code, label in enumerate(self.classes)}
        codes |= {fold(label): 0.0 for label in self.control}
        codes |= {fold(label): 1.0 for label in self.case}
        return values.map(fold, na_action="ignore").map(codes).to_numpy(dtype=float)


def define_outcome(values: pd.Series, case: list[str], control: list[str]) -> Outcome:
    """The outcome that a column and the options ``--case`` and ``--control`` describe."""
    name, values = str(values.name), labels(values)
    found = sorted(values.dropna().unique())
    if not case and not control:
        if len(found) > 2:
            if numbers(values) is not None:
                return Outcome(name, "numeric")
            return Outcome(name, "multiclass", classes=tuple(found))
        control = [label for label in found if fold(label) in _CONTROL_NAMES]
        if len(found) == 2 and len(control) != 1:
            raise InputError(
                f"Column {name!r} holds {tally(values)}. Say which is the case with --case."
            )
    cases = set(values[has_label(values, case, "--case")])
    controls = set(values[has_label(values, control, "--control")])
    if cases & controls:
        raise InputError(f"{listing(cases & controls)} is given as both --case and --control.")
    rest = set(found) - cases - controls
    if len(rest) > 1 and not (cases and controls):
        raise InputError(
            f"Column {name!r} holds {tally(values)}. Name both classes, with --case and --control."
        )
    cases, controls = cases or rest, controls or rest
    if not cases or not controls or cases == controls:
        raise InputError(
            f"Two classes are needed, but column {name!r} holds only {tally(values)}. "
            "Check --outcome and --where."
        )
    return Outcome(name, "binary", case=tuple(sorted(cases)), control=tuple(sorted(controls)))
