"""An evaluation's tables and record, from its fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.taxonomy import completed, text_of
from crossbiome.errors import InputError
from crossbiome.evaluation import words
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.runner import Fits
from crossbiome.evaluation.scoring import (
    Schemes,
    differences_table,
    metrics_table,
    pipeline_columns,
)
from crossbiome.models.pipeline.fitted import rank_covariances
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.validation.splits import Split

_TOP = 20
_IMPORTANCE = ["importance", "sd", "top_frequency", "selected_frequency", "direction"]


def predictions_table(
    inputs: ModelInputs, recipes: Sequence[Recipe], schemes: Schemes, fits: Fits
) -> pd.DataFrame:
    pieces = [
        (recipe, split) for splits in schemes.values() for recipe in recipes for split in splits
    ]
    heads = pd.DataFrame(
        {"scheme": split.scheme, "train": split.source}
        | pipeline_columns(recipe)
        | {"repeat": split.repeat, "fold": split.fold}
        for recipe, split in pieces
    )
    table = heads.loc[heads.index.repeat([len(split.test) for _, split in pieces])]
    rows = np.concatenate([split.test for _, split in pieces])
    table.insert(2, "test", inputs.cohort[rows])
    scores = np.concatenate([fits[piece].scores for piece in pieces])
    columns = inputs.target.label_columns(inputs.y[rows]) | inputs.target.score_columns(scores)
    return table.reset_index(drop=True).assign(sample_id=inputs.samples[rows], **columns)


def importance_table(
    inputs: ModelInputs, recipes: Sequence[Recipe], splits: Sequence[Split], fits: Fits
) -> pd.DataFrame:
    """Each used feature's importance over the models of one scheme, most important first."""
    columns = ["scheme", "pipeline", "sees", "feature", "label", *_IMPORTANCE]
    tables = []
    trained = np.unique(np.concatenate([split.train for split in splits]))
    distinct = {split.train.tobytes(): split for split in splits}.values()
    for recipe in recipes:
        models = [fits[recipe, split] for split in distinct if not fits[recipe, split].failure]
        used = np.unique([column for model in models for column in model.used]).astype(int)
        if not len(used):
            continue
        shares = np.full((len(models), len(used)), np.nan)
        for row, model in zip(shares, models, strict=True):
            row[np.searchsorted(used, model.used)] = model.importance
        selected, shares = ~np.isnan(shares), np.nan_to_num(shares)
        ranks = (-shares).argsort(axis=1, kind="stable").argsort(axis=1)
        summary = (
            shares.mean(axis=0),
            pd.DataFrame(shares).std().to_numpy(),
            ((ranks < _TOP) & (shares > 0)).mean(axis=0),
            selected.mean(axis=0),
            _directions(inputs, recipe, trained, used),
        )
        taxonomy = inputs.taxonomies[recipe.level].iloc[used]
        table = pd.DataFrame(dict(zip(_IMPORTANCE, summary, strict=True))).assign(
            scheme=splits[0].scheme,
            feature=taxonomy.index,
            label=text_of(completed(taxonomy), "label"),
            **pipeline_columns(recipe),
        )
        tables.append(table[columns].sort_values("importance", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _directions(
    inputs: ModelInputs, recipe: Recipe, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """What goes with higher values of each feature, judged inside cohorts where it can be."""
    part, target = inputs.whole(recipe.level).keep(columns), inputs.target
    cohorts = [rows[inputs.cohort[rows] == name] for name in sorted(set(inputs.cohort[rows]))]
    evidence = sum(
        rank_covariances(
            part.X[members], np.column_stack([*target.contrasts(part.y[members]).values()])
        )
        for members in [members for members in cohorts if not inputs.lacks(members, 1)] or [rows]
    )
    return np.array([*target.contrasts(part.y)], dtype=object)[np.argmax(evidence, axis=1)]


def cohorts_table(inputs: ModelInputs) -> pd.DataFrame:
    outcome, rows = inputs.target.outcome, []
    for name in sorted(set(inputs.cohort)):
        y, subject = inputs.y[inputs.cohort == name], inputs.subject[inputs.cohort == name]
        row = {"cohort": name, "samples": len(y), "subjects": len(set(subject))}
        if outcome.kind == "binary":
            row |= {"cases": int(y.sum()), "controls": int((1 - y).sum())}
        elif outcome.kind == "multiclass":
            row |= {f"n_{label}": int((y == k).sum()) for k, label in enumerate(outcome.classes)}
        elif outcome.kind == "numeric":
            row |= {"mean": y.mean(), "sd": pd.Series(y).std()}
        else:
            row |= {"events": int(y[:, 1].sum()), "median_time": np.median(y[:, 0])}
        rows.append(row)
    return pd.DataFrame(rows)


def assess(
    inputs: ModelInputs,
    recipes: Sequence[Recipe],
    schemes: Schemes,
    fits: Fits,
    against: Recipe | None = None,
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables, and what the record of the result says about them.

    Paired differences are ``against`` one of the recipes, by default the first.
    """
    metrics = metrics_table(inputs, recipes, schemes, fits)
    means = metrics[metrics["test"] == "mean"]
    if means["value"].isna().all():
        first = means.iloc[0]
        raise InputError(f"{first.pipeline} could not be scored: {first.status.rstrip('.')}.")
    primary = means.dropna(subset="value")["scheme"].iloc[0]
    found = {
        "metrics": metrics,
        "predictions": predictions_table(inputs, recipes, schemes, fits),
        "importance": importance_table(inputs, recipes, schemes[primary], fits),
        "cohorts": cohorts_table(inputs),
    }
    baseline = against or recipes[0]
    if pairs := [(recipe, baseline) for recipe in recipes if recipe != baseline]:
        found["differences"] = differences_table(inputs, pairs, schemes, fits)
    return found, {
        "summary": words.verdict(metrics, inputs.target),
        "notes": words.run_notes(inputs, metrics, recipes, schemes, fits),
        "methods": words.methods(inputs, recipes, schemes),
        "primary_scheme": primary,
        "metric": inputs.target.metrics[0],
    }
