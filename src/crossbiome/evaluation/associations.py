"""How each covariate, and the read depth, goes with the outcome in each cohort."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from crossbiome.data.columns import column, numbers
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import Units
from crossbiome.evaluation.decisions import estimate_columns
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.nesting import ClinicalColumns
from crossbiome.evaluation.scoring import CohortCell
from crossbiome.stats.multiple import adjust_p
from crossbiome.validation.intervals import cohort_estimate
from crossbiome.validation.targets import Binary, Target

DEPTH = "read depth"
_READS_COLUMN = re.compile(
    r"(n|num|number|total|nr)[\W_]?(of[\W_]?)?reads|reads|read[\W_]?(count|depth)s?"
    r"|(seq|sequencing)[\W_]?depth|library[\W_]?size",
    re.IGNORECASE,
)


def named_variables(
    covariates: ClinicalColumns, dataset: Dataset, samples: pd.Index
) -> pd.DataFrame:
    """Samples x variables: numbers, an indicator for each label, and the depth if it is known."""
    variables: dict[str, Any] = {}
    coded = iter(covariates.values.T)
    for name, levels in covariates.encoding.levels.items():
        columns = {f"{name} = {level}": next(coded) for level in levels[1:]} or {name: next(coded)}
        if len(levels) > 2:  # of two labels, one says it all
            columns = {f"{name} = {levels[0]}": 1 - sum(columns.values())} | columns
        variables |= columns
    frame, depth = pd.DataFrame(variables, index=samples), _depth(dataset)
    if depth is None or depth.nunique() < 2:
        return frame
    is_named = any(depth[samples].equals(frame[name]) for name in frame)
    return frame if is_named else frame.assign(**{DEPTH: depth})


def _depth(dataset: Dataset) -> pd.Series | None:
    """A count table's totals, ``--depth``, or a column with an evident name."""
    reads = dataset.reads() if dataset.units is Units.COUNTS else dataset.depth
    if reads is not None:
        return pd.Series(reads, dataset.samples, dtype=float)
    name = next(filter(_READS_COLUMN.fullmatch, dataset.metadata.columns), None)
    return None if name is None else numbers(column(dataset.metadata, name, "--depth"))


def associations_table(inputs: ModelInputs, variables: pd.DataFrame) -> pd.DataFrame:
    """Each variable taken as a score by itself, with nothing fitted.

    With several classes, each is set against the rest. ``p`` is from Spearman's correlation in one
    sample of each subject, and ``q`` corrects it over the whole table.
    """
    target, sides = inputs.target, {"": inputs.y}
    if target.outcome.classes:
        target, sides = Binary(target.outcome), inputs.target.contrasts(inputs.y)
    table = pd.DataFrame(
        {"covariate": name, "cohort": cohort}
        | ({"class": side} if side else {})
        | _association(inputs, target, y, values.to_numpy(), cohort)
        for name, values in variables.items()
        for side, y in sides.items()
        for cohort in sorted(set(inputs.cohort))
    )
    table.insert(table.columns.get_loc("p") + 1, "q", adjust_p(table["p"].to_numpy()))
    return table


def _association(
    inputs: ModelInputs, target: Target, response: np.ndarray, values: np.ndarray, cohort: str
) -> dict[str, Any]:
    members = inputs.cohort == cohort
    rows = np.flatnonzero(members & ~np.isnan(values))
    cell, x, y = CohortCell("", cohort, rows, (), inputs), values[rows], response[rows]
    status = "not recorded" if not len(rows) else "does not vary" if not np.ptp(x) else ""
    status = status or target.lacks(y, inputs.subject[rows], 3)
    metric, estimate, p = target.skill[0], None, np.nan
    if not status:
        draws = target.evaluate(y, x, cell.weights())[[target.metrics.index(metric)]]
        estimate = cohort_estimate(draws, target.support(y, inputs.subject[rows]), 0)
        once = np.unique(inputs.subject[rows], return_index=True)[1]
        contrast = next(iter(target.contrasts(y[once]).values()))
        p = spearmanr(x[once], contrast).pvalue if np.ptp(x[once]) and np.ptp(contrast) else np.nan
    found = {"metric": metric} | estimate_columns(estimate, metric) | {"p": p}
    if isinstance(target, Binary):
        for side, label in (("cases", 1), ("controls", 0)):
            found[f"mean_in_{side}"] = x[y == label].mean() if label in y else np.nan
    return found | {"n": len(rows), "missing": members.sum() - len(rows), "status": status or "ok"}
