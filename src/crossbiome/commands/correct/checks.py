"""Whether cohort can be told from biology, and how much of each a correction leaves."""

import numpy as np
import pandas as pd

from crossbiome.commands.correct.correction import CorrectedValues
from crossbiome.data.columns import fold
from crossbiome.data.journal import Note
from crossbiome.data.units import scale_rows
from crossbiome.errors import InputError
from crossbiome.stats.ecology.distances import distance_matrix
from crossbiome.stats.ecology.ordination import pcoa
from crossbiome.stats.ecology.permanova import permanova
from crossbiome.stats.regression.design import build_design

# Distances grow with the square of the samples, and a share of variance needs no more than this.
MOST_COMPARED = 4000
AXES = ["PCo1", "PCo2"]
# Shares of a variable's variance that lie between cohorts.
_MOSTLY, _WHOLLY = 0.5, 1 - 1e-9


def design_notes(
    covariates: pd.DataFrame, cohort: pd.Series, outcome: pd.Series | None
) -> list[Note]:
    """Warnings of covariates, and of an outcome, that go with the cohort."""
    notes = []
    for _, covariate in covariates.items():
        notes += _confounding(cohort, covariate, protected=True)
    protected = [fold(name) for name in covariates]
    if outcome is not None and fold(outcome.name) not in protected:
        notes += _confounding(cohort, outcome, protected=False)
    if protected:
        text = (
            f"The corrected values depend on {', '.join(covariates)}. A test or a model of "
            "the same variable on this table can show differences that the correction created."
        )
        notes.append(Note(text, warning=True))
    return notes


def _confounding(cohort: pd.Series, variable: pd.Series, *, protected: bool) -> list[Note]:
    """Refuses a variable that follows from the cohort, and warns of one that nearly does.

    ``variable`` may cover only some of the samples of ``cohort``.
    """
    cohort = cohort[variable.index]
    columns = pd.DataFrame(build_design(variable.to_frame(), allow_collinear=True).matrix[:, 1:])
    if columns.empty:
        return []
    means = columns.groupby(cohort.to_numpy()).transform("mean")
    between = means.var().sum() / columns.var().sum()
    if between <= _MOSTLY:
        return []
    if variable.nunique() <= 15:
        shown = pd.crosstab(cohort, variable).to_string(max_rows=30)
    else:
        shown = variable.groupby(cohort).describe().to_string(max_rows=30, float_format="%.3g")
    if between >= _WHOLLY:
        remedy = "Leave it out of --covariates." if protected else "Correction would erase it."
        raise InputError(
            f"{variable.name!r} is the same within each {cohort.name!r}, so their effects cannot "
            f"be separated. {remedy}\n{shown}"
        )
    risk = "its effect is poorly estimated" if protected else "correction removes that part of it"
    text = (
        f"{between:.0%} of the variation in {variable.name!r} lies between the cohorts of "
        f"{cohort.name!r}, so {risk}.\n{shown}"
    )
    return [Note(text, warning=True)]


def compare_stages(
    values: CorrectedValues, cohort: pd.Series, outcome: pd.Series | None, *, ordinate: bool
) -> dict[str, pd.DataFrame]:
    """The tables that compare the samples before and after correction.

    ``variance`` has PERMANOVA's R² of the cohort alone, and of the outcome after the cohort. With
    ``ordinate``, ``ordination`` has the first two principal coordinates and ``axes`` their shares.
    """
    metric = "bray-curtis" if values.are_abundances else "euclidean"
    by_id = cohort.index.argsort()
    rows = by_id[np.linspace(0, len(by_id) - 1, min(len(by_id), MOST_COMPARED)).round().astype(int)]
    terms = cohort.iloc[rows].to_frame("cohort")
    models = {cohort.name: (terms, np.arange(len(rows)))}
    if outcome is not None:
        known = np.flatnonzero(terms.index.isin(outcome.index))
        labelled = terms.iloc[known].assign(outcome=outcome[terms.index[known]])
        models[outcome.name] = labelled, known

    labels = terms if outcome is None else terms.assign(outcome=outcome.reindex(terms.index))
    labels = labels.rename_axis("sample_id").reset_index()
    shares, points, axes = {}, [], []
    for stage, table in (("before", values.before[rows]), ("after", values.after[rows])):
        if values.are_abundances:
            totals = table.sum(axis=1)
            table = np.asarray(scale_rows(table, 1 / np.where(totals > 0, totals, 1)))
        distances = distance_matrix(table, metric)
        shares[f"r2_{stage}"] = [
            permanova(_among(distances, used), frame, permutations=0)["r2"].iloc[-1]
            for frame, used in models.values()
        ]
        if ordinate:
            coordinates, explained = pcoa(distances, len(AXES))
            points.append(labels.assign(stage=stage).join(pd.DataFrame(coordinates, columns=AXES)))
            axes.append(pd.DataFrame({"stage": stage, "axis": AXES, "explained": explained}))
        del distances  # or both stages' would be held at once
    sizes = [len(used) for _, used in models.values()]
    variance = pd.DataFrame({"term": list(models), **shares, "n": sizes, "distance": metric})
    tables = {"variance": variance}
    if ordinate:
        tables["ordination"] = pd.concat(points, ignore_index=True)
        tables["axes"] = pd.concat(axes, ignore_index=True)
    return tables


def _among(distances: np.ndarray, used: np.ndarray) -> np.ndarray:
    return distances if len(used) == len(distances) else distances[np.ix_(used, used)]
