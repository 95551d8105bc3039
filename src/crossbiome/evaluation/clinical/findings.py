"""What the clinical analyses say in words."""

import numpy as np
import pandas as pd

from crossbiome.data.journal import Note
from crossbiome.evaluation.words import figures, joined
from crossbiome.models.saved.card import measure
from crossbiome.validation.targets import Target

_STRONG = {"auc": 0.15, "c_index": 0.15, "pearson_r": 0.3}
_MOST_NAMED = 6


def _mean(table: pd.DataFrame, **equal: str) -> pd.Series:
    wanted = pd.Series({"test": "mean"} | equal)
    return table[(table[wanted.index] == wanted).all(axis=1)].iloc[0]


def microbiome_adds(differences: pd.DataFrame, target: Target) -> bool:
    """Whether both beat the covariates alone, in the tested cohorts, by more than sampling allows.

    The interval of the mean asks more: it is about cohorts in general, and with two or three it is
    too wide to show even a large gain. As there, the sampling variance is doubled, because cohorts
    train each other's models.
    """
    rows = differences.query("pipeline == 'both' and baseline == 'covariates'")
    gain, each = _mean(rows), rows[rows["test"] != "mean"].dropna(subset="value")
    if _is_gain(gain, target) or (cohorts := each["test"].nunique()) < 2:
        return _is_gain(gain, target)
    margins = (each["ci_high"] - each["ci_low"]) / 2
    return bool(target.sign * gain.value > np.sqrt(2 * np.mean(margins**2) / cohorts))


def _is_gain(difference: pd.Series, target: Target) -> bool:
    return bool(min(target.sign * difference.ci_low, target.sign * difference.ci_high) > 0)


def added_value(
    models: pd.DataFrame, differences: pd.DataFrame, names: list[str], target: Target, tested: int
) -> str:
    gain = _mean(differences, pipeline="both", baseline="covariates")
    if np.isnan(gain.value):
        return f"It could not be compared with {joined(names)}: {gain.status}."
    alone, both = (_mean(models, pipeline=name).value for name in ("covariates", "both"))
    adds = microbiome_adds(differences, target)
    finding = "adds to" if adds else "adds nothing measurable to"
    doubt = " That is beyond chance in these cohorts, which are too few to promise it for others."
    among = f" in the {gain.n:,} samples that have {'them' if names[1:] else 'it'}"
    return (
        f"The microbiome {finding} {joined(names)}{among * bool(gain.n < tested)}: "
        f"the {measure(gain.metric)} was {alone:.2f} "
        f"without it and {both:.2f} with it, a difference of "
        f"{figures(gain.value, gain.ci_low, gain.ci_high)}."
        f"{doubt * (adds and not _is_gain(gain, target))}"
    )


def decisions(table: pd.DataFrame) -> str:
    if not {"sensitivity", "specificity"} <= set(table.get("metric", ())):
        return ""
    found, kept = (_mean(table, metric=name) for name in ("sensitivity", "specificity"))
    each = table.query("metric == 'specificity' and test != 'mean'")["value"]
    spread = f" ({each.min():.0%} to {each.max():.0%} by cohort)" if len(each) > 1 else ""
    return (
        f"A cut-off set in training for {kept.target_specificity * 100:g}% specificity gave "
        f"{kept.value:.0%}{spread}, with a sensitivity of {found.value:.0%}."
    )


def other_diseases(table: pd.DataFrame) -> str:
    pooled = table[table["test"] == "pooled"]
    shares = [
        f"{row.value:.0%} of {row.group}"
        for role in ("other", "control")
        for row in pooled[pooled["role"] == role].itertuples()
    ]
    return f"It called {joined(shares)} samples cases."


def confounder_warnings(associations: pd.DataFrame, target: Target) -> list[Note]:
    """One for each variable that predicts the outcome strongly and surely in some cohort."""
    metric, _, chance = target.skill
    distance = (associations["value"] - chance).abs()
    strong = associations[(distance >= _STRONG[metric]) & (associations["q"] < 0.05)]
    notes = []
    for name, rows in strong.assign(distance=distance).groupby("covariate", sort=False):
        rows = rows.sort_values("distance", ascending=False).drop_duplicates("cohort")
        scores = [f"({measure(metric)} {chance + far:.2f})" for far in rows["distance"]]
        places = list(map("{} {}".format, rows["cohort"], scores[:_MOST_NAMED]))
        places += [f"{len(rows) - _MOST_NAMED} more cohorts"] * (len(rows) > _MOST_NAMED)
        where = f"in {joined(places)}" if associations["cohort"].nunique() > 1 else scores[0]
        text = f"By itself, {name} predicts the outcome {where}. A model can pick that up instead."
        notes.append(Note(text, warning=True))
    return notes


def unlearnable(name: str) -> Note:
    text = (
        f"No model could use {name}: it is never recorded in both the training and the held-out "
        "samples. To judge it inside the cohort that has it, use --scheme within."
    )
    return Note(text, warning=True)


def cutoff_method(specificity: float) -> str:
    return (
        f"The cut-off for {specificity * 100:g}% specificity was chosen from held-out predictions "
        "within each training set, and then applied unchanged."
    )


def joining_method(names: list[str]) -> str:
    return (
        f"We joined {joined(names)} with the microbiome's score in an additive regression, fitted "
        "on held-out predictions within each training set; a missing value had the average effect."
    )
