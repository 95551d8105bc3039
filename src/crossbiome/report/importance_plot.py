"""The features that a model leans on, and how steadily it does so over folds."""

import numpy as np
import pandas as pd

from crossbiome.report.blocks import Plot
from crossbiome.report.style import (
    CASE,
    CONTROL,
    INK,
    MUTED,
    ROW,
    add_legend,
    canvas,
    label,
    panel,
    row_labels,
    taxon_label,
    text_width,
)

_SHOWN = 20


def importance_plot(name: str, importance: pd.DataFrame, case: str, control: str) -> Plot:
    """``importance`` holds one pipeline's rows of the table of that name."""
    top = importance.nlargest(_SHOWN, "importance")
    names, rows = [taxon_label(feature) for feature in top["feature"]], np.arange(len(top))
    left, height = text_width(names) + 0.2, ROW * len(top)
    folded = top["sd"].notna().any()  # an external test has one model, and so no stability
    figure, bars = canvas(3.4, height, left=left, right=2.4 if folded else 0.6, top=0.3)
    share, spread = 100 * top["importance"], 100 * top["sd"].fillna(0)
    colours = top["direction"].map({"case": CASE, "control": CONTROL}).fillna(MUTED)
    bars.barh(rows, share, height=0.7, color=colours.tolist())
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
    add_legend(
        figure,
        {
            f"Higher in cases ({label(case, 24)})": {"color": CASE, "linewidth": 7},
            f"Higher in controls ({label(control, 24)})": {"color": CONTROL, "linewidth": 7},
        },
    )
    return Plot(name, figure, top, caption)
