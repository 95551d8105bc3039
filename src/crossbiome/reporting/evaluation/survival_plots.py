"""Kaplan-Meier curves of held-out samples, by their predicted risk."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from crossbiome.reporting.blocks import Plot
from crossbiome.reporting.evaluation.panels import REPEATS, largest_cohorts, small_multiples
from crossbiome.reporting.style import CASE, CONTROL, MUTED, add_legend, canvas, label
from crossbiome.stats.concordance import kaplan_meier

_GROUPS = {"Low risk": CONTROL, "Middle risk": MUTED, "High risk": CASE}
_UP = "Share without the event"


def survival_plots(
    name: str, predictions: pd.DataFrame, column: str, indices: Mapping[str, float]
) -> list[Plot]:
    """All cohorts together, and then each alone with its C-index from ``indices``."""
    first = predictions[predictions["repeat"] == predictions["repeat"].min()]
    grouped = first.assign(group=_risk_groups(first))
    across = label(column, 50)
    caption = (
        "Kaplan-Meier curves of held-out samples. Each cohort was cut into thirds by its predicted "
        "risk, without regard to its outcomes."
    )
    if len(first) < len(predictions):
        caption += " The first repeat is drawn."
    if first["sample_id"].duplicated().any():
        caption += REPEATS
    plots = [_pooled(name, grouped, across, caption)]
    if first["test"].nunique() > 1:
        plots.append(_by_cohort(f"cohort-{name}", grouped, across, indices))
    return plots


def _risk_groups(predictions: pd.DataFrame) -> np.ndarray:
    """Risks compare only within a cohort and its model. Tied samples share a group."""
    scores = predictions.groupby(["train", "test"])["score"]
    thirds = len(_GROUPS) * (scores.rank() - 0.5) / scores.transform("size")
    return np.array(list(_GROUPS))[thirds.astype(int)]


def _pooled(name: str, samples: pd.DataFrame, across: str, caption: str) -> Plot:
    figure, axes = canvas(5.6, 3.2, left=1.2, bottom=1.4, right=0.4)
    end = samples["time"].max()
    table = _curves(axes, samples, end)
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, end) if tick <= end]
    axes.set(xlabel=across, ylabel=_UP, xticks=ticks)
    below = axes.get_xaxis_transform()
    axes.text(-0.19, -0.21, "Number at risk", transform=axes.transAxes)
    for row, (group, colour) in enumerate(_GROUPS.items()):
        times, height = samples.loc[samples["group"] == group, "time"], -0.275 - 0.06 * row
        axes.text(-0.19, height, group, transform=axes.transAxes, color=colour)
        for tick in ticks:
            at_risk = f"{(times >= tick).sum():,}"
            axes.text(tick, height, at_risk, transform=below, ha="center", color=colour)
    axes.legend(loc="upper right" if table["survival"].min() < 0.4 else "lower left")
    return Plot(name, figure, table, caption)


def _by_cohort(name: str, samples: pd.DataFrame, across: str, indices: Mapping[str, float]) -> Plot:
    cohorts, note = largest_cohorts(samples)
    figure, areas = small_multiples(cohorts, across, _UP)
    tables = []
    for cohort, axes in zip(cohorts, areas, strict=True):
        table = _curves(axes, samples[samples["test"] == cohort], samples["time"].max())
        tables.append(table.assign(cohort=cohort))
        if cohort in indices:
            axes.text(1, 0.92, f"C {indices[cohort]:.2f}", transform=axes.transAxes, ha="right")
    add_legend(figure, {group: {"color": colour} for group, colour in _GROUPS.items()})
    caption = "The same groups in each cohort. The right end of a curve rests on few samples."
    return Plot(name, figure, pd.concat(tables), caption + note)


def _curves(axes: Axes, samples: pd.DataFrame, end: float) -> pd.DataFrame:
    tables = []
    for group, colour in _GROUPS.items():
        if len(own := samples[samples["group"] == group]):
            curve = kaplan_meier(own["time"].to_numpy(), own["event"].to_numpy())
            steps = np.r_[0, curve.time], np.r_[1, curve.survival]
            axes.step(*steps, where="post", color=colour, label=group)
            tables.append(pd.DataFrame({"group": group} | curve._asdict()))
    axes.set(xlim=(0, 1.02 * end), ylim=(-0.02, 1.02))
    return pd.concat(tables)
