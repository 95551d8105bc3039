"""The page of ``evaluate``: how well a model predicts, where, and from what."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from crossbiome.io.result import Result
from crossbiome.report.blocks import Block, Details, Page, Plot, Section, Table
from crossbiome.report.cells import interval
from crossbiome.report.forest_plot import forest_plot
from crossbiome.report.heat_map import heat_map
from crossbiome.report.importance_plot import importance_plot
from crossbiome.report.score_plots import calibration_plot, curves_plot
from crossbiome.report.style import cohort_styles, label

_SCHEMES = {
    "external": ("External test", "The model was trained on all samples and tested on others."),
    "lodo": (
        "Cohort left out",
        "Each cohort was predicted by a model trained on all the others. This is the estimate "
        "for a cohort that the model has not seen.",
    ),
    "cross": (
        "One cohort to another",
        "Models trained on one cohort predicted each of the others.",
    ),
    "cv": (
        "Pooled cross-validation",
        "Samples were split at random into folds, so each model was trained on the cohorts that "
        "it was tested on. A new cohort will usually be predicted less well.",
    ),
    "within": (
        "Within each cohort",
        "Each cohort was cross-validated by itself. This does not show that a model transfers.",
    ),
}
_MOST_DRAWN = 4  # pipelines; all are in the comparison and its tables
_METRICS = {
    "auc": "AUC",
    "auprc": "AUPRC",
    "sensitivity_at_90_specificity": "Sensitivity at 90% specificity",
    "brier": "Brier score",
}


def page(result: Result) -> Page:
    """The first pipeline is shown open; the next few are folded beneath it."""
    outcome, primary = result.record["data"]["outcome"], result.record["primary_scheme"]
    case, control = " or ".join(outcome["case"]), " or ".join(outcome["control"])
    means = result.metrics.query("test == 'mean' and metric == 'auc'").dropna(subset="value")
    first, *others = means.loc[means["scheme"] == primary, "pipeline"].unique()[:_MOST_DRAWN]
    sections = _pipeline_blocks(result, first, "", case, control)
    for pipeline in others:
        for title, blocks in _pipeline_blocks(
            result, pipeline, f"-{pipeline}", case, control
        ).items():
            sections[title] += [Details(pipeline, blocks)] if blocks else []
    if others:
        for blocks in filter(None, sections.values()):
            blocks.insert(0, f"Shown first: {first}.")
    sections["Performance"].insert(0, _SCHEMES[primary][1])
    performance, *rest = (Section(title, blocks) for title, blocks in sections.items())
    return Page(
        f"Predicting {case} against {control}",
        [
            performance,
            Section("Schemes and models compared", _comparison(result.metrics)),
            *rest,
            Section("Leakage audit", _leakage(result)),
            Section("Cohorts", [Table(result.cohorts.rename(columns=str.capitalize))]),
        ],
    )


def _pipeline_blocks(
    result: Result, pipeline: str, suffix: str, case: str, control: str
) -> dict[str, list[Block]]:
    primary = result.record["primary_scheme"]
    metrics, predictions, importance = (
        table[table["pipeline"] == pipeline]
        for table in (result.metrics, result.predictions, result.importance)
    )
    main = metrics[metrics["scheme"] == primary]
    scored = predictions[predictions["scheme"] == primary].dropna(subset="score")
    if primary == "cross":
        scored = scored[scored["train"] != scored["test"]]
    styles = cohort_styles(sorted(set(scored["test"])))
    areas = _shown(main[main["metric"] == "auc"]).set_index("test")["value"].dropna()
    curves = curves_plot(f"curves{suffix}", scored, styles, areas.to_dict())
    used = importance[importance["importance"] > 0]
    return {
        "Performance": [_auc_plot(f"auc{suffix}", main, styles), *_metric_blocks(main)],
        "Transfer between cohorts": _transfer(f"transfer{suffix}", metrics),
        "Curves": [curves] if curves else [],
        "Calibration": [calibration_plot(f"calibration{suffix}", scored, case, control)]
        if len(scored)
        else [],
        "Top features": [importance_plot(f"importance{suffix}", used, case, control)]
        if len(used)
        else [],
    }


def _shown(metrics: pd.DataFrame) -> pd.DataFrame:
    """One scheme's rows, without a mean that only repeats a single cohort."""
    is_mean = metrics["test"] == "mean"
    if metrics["scheme"].iloc[0] == "cross":
        return metrics[is_mean]
    return metrics[~is_mean] if metrics["test"].nunique() == 2 else metrics


def _auc_plot(name: str, metrics: pd.DataFrame, styles: dict[str, dict[str, str]]) -> Plot:
    rows = _shown(metrics[metrics["metric"] == "auc"])
    is_mean = rows["test"] == "mean"
    names = [
        "Mean" if row.test == "mean" else f"{label(row.test)} (n = {row.n:,.0f})"
        for row in rows.itertuples()
    ]
    colours = [styles.get(test, {"color": "black"})["color"] for test in rows["test"]]
    figure = _auc_forest(names, rows, axis="AUC", pooled=is_mean, colours=colours)
    caption = "Area under the ROC curve, with its 95% interval: 0.5 is guessing and 1 is perfect."
    if is_mean.any() and metrics["test"].nunique() > 2:
        caption += " The interval of the mean takes in the variation between cohorts."
    return Plot(name, figure, rows, caption)


def _auc_forest(names: list[str], rows: pd.DataFrame, **options: Any) -> Figure:
    lowest = min(0.47, rows[["value", "ci_low"]].min(axis=None) - 0.02)
    figure = forest_plot(
        names, rows["value"], rows["ci_low"], rows["ci_high"], reference=0.5,
        limits=(lowest, 1.01), width=4.8, **options,
    )  # fmt: skip
    figure.axes[0].xaxis.set_major_locator(MultipleLocator(0.1))
    return figure


def _metric_blocks(metrics: pd.DataFrame) -> list[Block]:
    caption = (
        "Estimates with 95% intervals. AUPRC is the area under the precision-recall curve; "
        "guessing gives the share of cases. A lower Brier score is better."
    )
    blocks: list[Block] = [Table(_wide(_shown(metrics), {"test": "Cohort"}), caption)]
    for sees in sorted(set(metrics["sees"]) - {"nothing"}):
        blocks.append(f"This pipeline saw the {sees} of samples in the held-out cohort.")
    return blocks


def _wide(metrics: pd.DataFrame, keys: dict[str, str]) -> pd.DataFrame:
    """One row for each value of ``keys`` and one column for each metric."""
    rows: dict[tuple[str, ...], dict[str, object]] = {}
    for row in metrics.to_dict("records"):
        names = {title: row[key] for key, title in keys.items()}
        cells = rows.setdefault(tuple(names.values()), names | {"Samples": int(row["n"])})
        title = _METRICS.get(row["metric"], row["metric"])
        cells[title] = interval(row["value"], row["ci_low"], row["ci_high"])
    return pd.DataFrame(rows.values())


def _comparison(metrics: pd.DataFrame) -> list[Block]:
    means = metrics[(metrics["test"] == "mean") & (metrics["metric"] == "auc")]
    if len(means) < 2:
        return []
    means = means.sort_values(
        "scheme", key=lambda names: names.map(list(_SCHEMES).index), kind="stable"
    )
    several_models = means["pipeline"].nunique() > 1
    if not several_models:
        names = [_SCHEMES[scheme][0] for scheme in means["scheme"]]
    elif means["scheme"].nunique() == 1:
        names = means["pipeline"].tolist()
    else:
        names = (means["scheme"] + ": " + means["pipeline"]).tolist()
    figure = _auc_forest(names, means, axis="Mean AUC")
    caption = "Mean AUC over cohorts, with its 95% interval."
    if means["scheme"].isin(["cv", "within"]).any():
        caption += " Cross-validation trains on the cohorts that it tests, unlike real use."
    if several_models:
        caption += " The best of several models is flattered by being picked; search corrects that."
    keys = {"pipeline": "Model", "train": "Trained on", "test": "Tested on"}
    tables = [
        Details(
            f"All metrics: {_SCHEMES[scheme][0].lower()} ({scheme})",
            [_SCHEMES[scheme][1], Table(_wide(rows, keys), "From metrics.tsv.", most=300)],
        )
        for scheme, rows in metrics.groupby("scheme", sort=False)
    ]
    return [Plot("comparison", figure, means, caption), *tables]


def _transfer(name: str, metrics: pd.DataFrame) -> list[Block]:
    auc = metrics[(metrics["metric"] == "auc") & (metrics["test"] != "mean")]
    cross = auc[auc["scheme"] == "cross"]
    if cross["value"].isna().all():
        return []
    matrix = cross.pivot(index="train", columns="test", values="value")
    left_out = auc[auc["scheme"] == "lodo"]
    caption = "AUC of a model trained on one cohort. The diagonal is cross-validation within it."
    if len(left_out):
        last = left_out.set_index("test")["value"].rename("All other cohorts")
        matrix = pd.concat([matrix, last.to_frame().T])
        caption += " The last row is trained on every cohort but the one tested."
    if matrix.isna().any(axis=None):
        caption += " Grey cells could not be estimated."
    figure = heat_map(
        matrix, scale="AUC", limits=(0, 1), colour_map="RdBu", rows_title="Trained on",
        columns_title="Tested on",
    )  # fmt: skip
    return [Plot(name, figure, pd.concat([cross, left_out]), caption)]


def _leakage(result: Result) -> list[Block]:
    if "leakage" not in result.tables:
        return []
    titles = {"pipeline": "Model", "test": "Cohort", "honest_auc": "Honest AUC"}
    titles |= {"train": "Trained on", "leaked_auc": "Leaked AUC"}
    titles |= {"scheme": "Scheme", "inflation": "Inflation"}
    table = result.leakage.rename(columns=titles)
    return [
        "The pipeline was run again with its preprocessing fitted on all samples before the "
        "split, which is a common mistake. The leaked AUC shows what that mistake would have "
        "claimed; it appears nowhere else in this report.",
        Table(table[table["Cohort"] == "mean"].drop(columns=["Trained on", "Cohort"])),
        Details("By cohort", [Table(table[table["Cohort"] != "mean"], "From leakage.tsv.")]),
    ]
