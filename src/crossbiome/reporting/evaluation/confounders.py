"""The confounder section of an evaluation's page."""

import numpy as np
import pandas as pd

from crossbiome.errors import counted
from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Block, Details, Plot, Table
from crossbiome.reporting.cells import interval
from crossbiome.reporting.evaluation.clinical_plots import variance_plot
from crossbiome.reporting.heat_map import heat_map
from crossbiome.reporting.measures import MEASURES, metric_forest

_MODELS = {"covariates": "Covariates alone", "microbiome": "Microbiome alone", "both": "Both"}
_MOST_VARIABLES, _MOST_WRITTEN, _MOST_FACTORS, _TOP = 30, 16, 8, 20


def confounder_blocks(result: Result) -> list[Block]:
    if "feature_variance" not in result.tables:  # the depth alone
        return _depth(result.covariates)
    models = _three_models(result) if "confounder_models" in result.tables else []
    return [*models, *_associations(result.covariates), *_variance(result)]


def _intervals(rows: pd.DataFrame) -> list[str]:
    return [interval(row.value, row.ci_low, row.ci_high) for row in rows.itertuples()]


def _association_table(rows: pd.DataFrame) -> Table:
    titles = {"covariate": "Variable", "class": "Class", "cohort": "Cohort"}
    titles |= {"text": MEASURES[rows["metric"].iloc[0]].title, "q": "q"}
    titles |= {"mean_in_cases": "Mean in cases", "mean_in_controls": "Mean in controls"}
    titles |= {"missing": "Missing"}
    rows = rows.assign(text=np.where(rows["status"] == "ok", _intervals(rows), rows["status"]))
    table = rows[[name for name in titles if name in rows]].rename(columns=titles)
    return Table(table, "With 95% intervals; from covariates.tsv.", most=500)


def _depth(rows: pd.DataFrame) -> list[Block]:
    return [
        "How well the number of reads by itself predicts the outcome. Deeper samples show more "
        "taxa, so a model can learn that instead. Name other confounders with --covariates.",
        _association_table(rows.drop(columns="covariate")),
    ]


def _three_models(result: Result) -> list[Block]:
    models, gaps = result.confounder_models, result.confounder_differences
    measure, means = MEASURES[result.record["metric"]], models[models["test"] == "mean"]
    figure = metric_forest(means["pipeline"].map(_MODELS).tolist(), means, measure)
    caption = (
        f"Three models on the same folds and {means['n'].max():,} samples, with 95% intervals."
    )
    compared = gaps["pipeline"].map(_MODELS) + " less " + gaps["baseline"].map(_MODELS).str.lower()
    gaps = gaps.assign(Comparison=compared, Difference=_intervals(gaps))
    each = pd.concat(
        [
            models.assign(
                Comparison=models["pipeline"].map(_MODELS), Difference=_intervals(models)
            ),
            gaps.query("pipeline == 'both' and baseline == 'covariates'"),
        ]
    )
    wide = each.pivot(index=["train", "test"], columns="Comparison", values="Difference")
    wide = wide[each["Comparison"].unique()].drop("mean", level="test").reset_index()
    wide = wide.drop(columns="train") if wide["train"].nunique() == 1 else wide
    verdict = (
        "The microbiome adds to the covariates: in these cohorts, both together do better than "
        "the covariates alone. The interval of the difference is for cohorts in general."
        if result.record["microbiome_adds"]
        else "The microbiome adds nothing measurable: both together were not shown to do better "
        "than the covariates alone. The interval says how large a gain remains possible."
    )
    return [
        verdict,
        Plot("confounder-models", figure, means, caption),
        Table(
            gaps.loc[gaps["test"] == "mean", ["Comparison", "Difference"]],
            f"Paired differences in {measure.title}, with 95% intervals.",
        ),
        Table(wide.rename(columns={"train": "From", "test": "Cohort"}), "By cohort."),
    ]


def _associations(rows: pd.DataFrame) -> list[Block]:
    measure = MEASURES[rows["metric"].iloc[0]]
    names = rows["covariate"] + (": " + rows["class"] if "class" in rows else "")
    shown = names.unique()[:_MOST_VARIABLES]
    stars = np.where(rows["q"] < 0.05, "*", "")
    has_room = rows["cohort"].nunique() <= _MOST_WRITTEN
    marks = rows["value"].map("{:.2f}".format) + stars if has_room else stars
    values, marks = (
        rows.assign(name=names, cell=cells)
        .pivot(index="name", columns="cohort", values="cell")
        .loc[shown]
        for cells in (rows["value"], marks)
    )
    figure = heat_map(
        values, scale=measure.title, limits=(0, 1) if measure.chance else (-1, 1),
        marks=marks,
    )  # fmt: skip
    caption = (
        f"Each variable by itself as a predictor. At {measure.chance or 0:g} it is unrelated to "
        "the outcome; above, higher values go with it. A star marks q < 0.05, and grey a cohort "
        "where it was not recorded or does not vary."
    )
    return [
        Plot("covariates", figure, rows, caption),
        Details("With intervals", [_association_table(rows)]),
    ]


def _variance(result: Result) -> list[Block]:
    rows = result.feature_variance
    if rows.empty:
        return []
    importance = result.importance[result.importance["pipeline"] == result.record["scrutinised"]]
    top = importance[importance["importance"] > 0].nlargest(_TOP, "importance")["feature"]
    factors = rows.groupby("factor", sort=False)["outweighs"].sum().nlargest(_MOST_FACTORS).index
    figure = variance_plot(rows[rows["factor"].isin(factors)], top)
    caption = (
        "The share of each feature's variance (of its ranks) that the outcome explains, against "
        "that which another factor explains. Above the line the other factor explains more. The "
        f"model's {len(top)} most important features are orange."
    )
    doubtful = rows[rows["outweighs"] & rows["feature"].isin(top)]
    doubtful = doubtful.sort_values("by_factor", ascending=False)
    titles = {"label": "Feature", "factor": "Factor"}
    titles |= {"by_factor": "Explained by it", "by_outcome": "By the outcome"}
    table = doubtful[list(titles)].assign(
        **{name: doubtful[name].map("{:.1%}".format) for name in ("by_factor", "by_outcome")}
    )
    note = (
        f"Of the most important, {counted(doubtful['feature'].nunique(), 'feature')} had more "
        "variance explained by another factor than by the outcome. All are in feature_variance.tsv."
    )
    return [
        Plot("feature-variance", figure, rows, caption),
        Table(table.rename(columns=titles), note),
    ]
