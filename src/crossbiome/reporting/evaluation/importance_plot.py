"""The features that a model leans on, and how steadily it does so over folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.reporting.blocks import Plot
from crossbiome.reporting.style import (
    CASE,
    CONTROL,
    INK,
    MUTED,
    ROW,
    add_legend,
    canvas,
    cohort_styles,
    label,
    panel,
    row_labels,
    taxon_label,
    text_width,
)

_SHOWN = 20


def importance_plot(name: str, importance: pd.DataFrame, outcome: Mapping[str, Any]) -> Plot:
    """``importance`` holds one pipeline's rows of the table of that name."""
    top = importance.nlargest(_SHOWN, "importance")
    names = [label(row.label, 52) or taxon_label(row.feature) for row in top.itertuples()]
    rows, directions = np.arange(len(top)), _directions(outcome)
    left, height = text_width(names) + 0.2, ROW * len(top)
    folded = top["sd"].notna().any()  # an external test has one model, and so no stability
    figure, bars = canvas(3.4, height, left=left, right=2.4 if folded else 0.6, top=0.3)
    share, spread = 100 * top["importance"], 100 * top["sd"].fillna(0)
    colours = [directions[direction][1] for direction in top["direction"]]
    bars.barh(rows, share, height=0.7, color=colours)
    bars.hlines(rows, (share - spread).clip(lower=0), share + spread, color=INK, linewidth=0.8)
    bars.set(title="Importance", xlabel="% of the model's total")
    bars.locator_params(axis="x", nbins=5)
    row_labels(bars, names)

    caption = "Importance shows what the model uses; it is no test of association."
    if folded:
        caption += " Bars are means over the training folds; lines are one standard deviation."
        steady = panel(figure, left + 3.8, 0.5, 1.7, height)
        steady.hlines(rows, 0, 100 * top["top_frequency"], color=MUTED, alpha=0.5, linewidth=9)
        steady.set(
            title="Stability", xlabel=f"% of folds in the top {_SHOWN}", xlim=(0, 100),
            xticks=[0, 50, 100], yticks=[], ylim=bars.get_ylim(),
        )  # fmt: skip
    drawn = [entry for key, entry in directions.items() if key in set(top["direction"])]
    add_legend(figure, {words: {"color": colour, "linewidth": 7} for words, colour in drawn})
    return Plot(name, figure, top, caption)


def _directions(outcome: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """The words and colour for each value of the column ``direction``."""
    if outcome["kind"] == "multiclass":
        styles = cohort_styles(outcome["classes"])
        return {name: (f"Highest in {name}", own["color"]) for name, own in styles.items()}
    case, control = (label(" or ".join(outcome[side]), 24) for side in ("case", "control"))
    column = label(outcome["column"], 24)
    return {
        "case": (f"Higher in cases ({case})", CASE),
        "control": (f"Higher in controls ({control})", CONTROL),
        "higher": (f"Goes with higher {column}", CASE),
        "lower": (f"Goes with lower {column}", CONTROL),
        "higher risk": ("Goes with higher risk", CASE),
        "lower risk": ("Goes with lower risk", CONTROL),
    }
