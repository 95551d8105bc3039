"""Pipelines as the rows of a forest plot: names that fit, and what each saw of held-out data."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from crossbiome.reporting.style import CASE, CONTROL, add_legend, label, text_width

_STEP = " > "
_SHORT, _LONGEST = 40, 64  # letters
_SEES = {
    "nothing": ("", "Saw nothing held out", CONTROL),
    "features": (" †", "† Saw held-out features", "#e69f00"),
    "labels": (" ‡", "‡ Saw held-out labels", CASE),
}


def pipeline_names(rows: pd.DataFrame) -> tuple[list[str], str]:
    """A distinct name for each row, and a sentence on the steps that long names leave out."""
    names, note = rows["pipeline"].tolist(), ""
    steps = [name.split(_STEP) for name in names]
    shared = [step for step in steps[0] if all(step in own for own in steps)]
    if shared and len(set(names)) > 1 and max(map(len, names)) > _SHORT:
        rests = (_STEP.join(step for step in own if step not in shared) for own in steps)
        names = [rest or "shared steps alone" for rest in rests]
        note = f" Names leave out the steps that all share: {', '.join(shared)}."
    short = [label(name, _LONGEST) for name in names]
    if len(set(short)) < len(set(names)):
        short = [f"{name} [{number}]" for number, name in enumerate(short, 1)]
        note += " Numbers are rows of the figure's table, which has the full names."
    return [name + _SEES[sees][0] for name, sees in zip(short, rows["sees"], strict=True)], note


def row_options(names: list[str], rows: pd.DataFrame) -> dict[str, Any]:
    """Options of `forest_plot` that colour the rows and keep the figure within the page."""
    return {
        "colours": [_SEES[sees][2] for sees in rows["sees"]],
        "longest": max(map(len, names)),
        "width": min(4.8, max(2.6, 7.4 - text_width(names))),
    }


def add_sees_legend(figure: Figure, rows: pd.DataFrame) -> None:
    """Explain the marks and colours, if any row saw something."""
    if (seen := set(rows["sees"])) != {"nothing"}:
        used = [entry for sees, entry in _SEES.items() if sees in seen]
        add_legend(figure, {words: {"color": colour, "marker": "o"} for _, words, colour in used})
