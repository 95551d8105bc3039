"""From fits to the tidy tables of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.evaluation.cells import Cell, cells_of
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import Fits
from crossbiome.models.pipeline import rank_shift
from crossbiome.models.recipe import Recipe
from crossbiome.validation.intervals import Estimate, cohort_estimate, mean_estimate
from crossbiome.validation.metrics import METRICS
from crossbiome.validation.splits import Split

Schemes = Mapping[str, Sequence[Split]]
_TOP = 20
_IMPORTANCE = ["importance", "sd", "top_frequency", "selected_frequency", "direction"]


def metrics_table(
    inputs: Inputs, recipes: Sequence[Recipe], schemes: Schemes, fits: Fits
) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for scheme, splits in schemes.items():
        cells = cells_of(splits, inputs)
        for recipe in recipes:
            rows += _scheme_rows(scheme, cells, recipe, fits)
    return pd.DataFrame(rows)


def _scheme_rows(
    scheme: str, cells: Sequence[Cell], recipe: Recipe, fits: Fits
) -> Iterator[dict[str, Any]]:
    def rows(
        train: str, test: str, estimate: Estimate | None, y: np.ndarray, status: str
    ) -> Iterator[dict[str, Any]]:
        names = {"scheme": scheme, "train": train, "test": test} | _pipeline_columns(recipe)
        counts = {"n": len(y), "cases": int(y.sum()), "status": status or "ok"}
        numbers = np.full((3, len(METRICS)), np.nan)
        if estimate is not None:
            numbers = np.array([estimate.value, *estimate.interval()])
        for metric, (value, low, high) in zip(METRICS, numbers.T, strict=True):
            yield (
                names | {"metric": metric, "value": value, "ci_low": low, "ci_high": high} | counts
            )

    averaged: dict[Cell, Estimate] = {}
    reasons = []
    for cell in cells:
        estimate, reason = None, cell.obstacle or cell.failure(recipe, fits)
        if reason:
            reasons.append(reason)
        else:
            resampled = cell.resampled(recipe, fits, cell.weights())
            estimate = cohort_estimate(resampled, cell.smaller_class, cell.training_share)
            if not cell.is_diagonal:
                averaged[cell] = estimate
        yield from rows(cell.source, cell.cohort, estimate, cell.y, reason)

    source = {"cross": "each", "within": "own"}.get(scheme, cells[0].source)
    if not averaged:
        yield from rows(source, "mean", None, np.empty(0), "; ".join(dict.fromkeys(reasons)))
        return
    involved = [{c.cohort, c.source} if scheme == "cross" else {c.cohort} for c in averaged]
    linked = scheme not in ("within", "external")
    mean = mean_estimate(list(averaged.values()), involved, train_each_other=linked)
    tested = np.unique(np.concatenate([cell.rows for cell in averaged]))
    yield from rows(source, "mean", mean, cells[0].inputs.y[tested], "")


def _pipeline_columns(recipe: Recipe) -> dict[str, str]:
    return {"pipeline": str(recipe), "sees": str(recipe.sees)}


def predictions_table(
    inputs: Inputs, recipes: Sequence[Recipe], schemes: Schemes, fits: Fits
) -> pd.DataFrame:
    pieces = [(recipe, split) for own in schemes.values() for recipe in recipes for split in own]
    heads = pd.DataFrame(
        {"scheme": split.scheme, "train": split.source}
        | _pipeline_columns(recipe)
        | {"repeat": split.repeat, "fold": split.fold}
        for recipe, split in pieces
    )
    table = heads.loc[heads.index.repeat([len(split.test) for _, split in pieces])]
    rows = np.concatenate([split.test for _, split in pieces])
    table.insert(2, "test", inputs.cohort[rows])
    return table.reset_index(drop=True).assign(
        sample_id=inputs.samples[rows],
        label=inputs.y[rows].astype(int),
        score=np.concatenate([fits[piece].scores for piece in pieces]),
    )


def importance_table(
    inputs: Inputs, recipes: Sequence[Recipe], splits: Sequence[Split], fits: Fits
) -> pd.DataFrame:
    """Each used feature's importance over the models of one scheme, most important first."""
    columns = ["scheme", "pipeline", "sees", "feature", *_IMPORTANCE]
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
            np.where(_shift(inputs, recipe, trained, used) >= 0, "case", "control"),
        )
        table = pd.DataFrame(dict(zip(_IMPORTANCE, summary, strict=True))).assign(
            scheme=splits[0].scheme,
            feature=inputs.taxonomies[recipe.level].index[used],
            **_pipeline_columns(recipe),
        )
        tables.append(table[columns].sort_values("importance", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _shift(inputs: Inputs, recipe: Recipe, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether cases rank above controls, judged inside cohorts where any has both."""
    part = inputs.parts[recipe.level].keep(columns)
    cohorts = [rows[inputs.cohort[rows] == name] for name in sorted(set(inputs.cohort[rows]))]
    mixed = [own for own in cohorts if 0 < inputs.y[own].mean() < 1] or [rows]
    return np.sum([inputs.y[own].var() * len(own) * rank_shift(part.take(own)) for own in mixed], 0)


def cohorts_table(inputs: Inputs) -> pd.DataFrame:
    rows = []
    for name in sorted(set(inputs.cohort)):
        y, subject = inputs.y[inputs.cohort == name], inputs.subject[inputs.cohort == name]
        rows.append((name, int(y.sum()), int((1 - y).sum()), len(set(subject))))
    return pd.DataFrame(rows, columns=["cohort", "cases", "controls", "subjects"])
