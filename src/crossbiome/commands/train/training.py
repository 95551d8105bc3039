"""Fitting one recipe on all samples, with the held-out scores that its cut-off and card need."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.errors import InputError
from crossbiome.evaluation.assessment import cohorts_table
from crossbiome.evaluation.inputs import ModelInputs
from crossbiome.evaluation.nesting import (
    ClinicalColumns,
    gathered,
    inner_scores,
    join_predictors,
    target_specificity,
    with_predictors,
)
from crossbiome.evaluation.runner import Fits, open_runner
from crossbiome.evaluation.scoring import metrics_table
from crossbiome.evaluation.words import filled_values, shaped_bins, untrained_cohorts
from crossbiome.models.explain.ensembles import backgrounds_of
from crossbiome.models.pipeline.ensemble import Ensemble, Trainer
from crossbiome.models.pipeline.fitted import NothingSelected
from crossbiome.models.pipeline.recipe import Recipe
from crossbiome.models.saved.decision import Decision
from crossbiome.models.saved.expectation import Expectation
from crossbiome.models.saved.familiarity import Familiarity, column_quantiles
from crossbiome.models.saved.model import Model
from crossbiome.options.declaring import split_list
from crossbiome.options.models import ClinicalOptions
from crossbiome.preprocess.step import Sees
from crossbiome.validation.splits import Split, inner_splits
from crossbiome.validation.targets import FEWEST_TO_TRAIN

_MOST_FITS, _FAMILIARITY_GROUPS = 10, 3


def fit_model(
    inputs: ModelInputs,
    recipe: Recipe,
    dataset: Dataset,
    options: ClinicalOptions,
    record: dict[str, Any],
) -> tuple[Model, list[Note]]:
    outcome, everyone = inputs.target.outcome, np.ones(len(inputs.y), bool)
    metadata = dataset.metadata.loc[inputs.samples]
    specificity = target_specificity(options, outcome)
    clinical = ClinicalColumns.of(metadata, options.predictors, "--predictors", outcome)
    _require_trainable(inputs, recipe)

    splitter, validates = inputs.splitter, clinical or options.specificity != 0
    splits = inner_splits(splitter, everyone, _MOST_FITS) if validates else []
    with open_runner(inputs) as runner:
        fits = runner.run([recipe], splits)
        nested = inner_scores(runner, [recipe], splits) if clinical else {}
    # Last, so that a large model is not held through the fits above.
    ensemble, shares = _fit(inputs, recipe)
    inner, predictors, decision = gathered(inputs, recipe, splits, fits), None, None
    notes = untrained_cohorts(inputs, [recipe], np.flatnonzero(everyone)) + shaped_bins(inputs)
    notes += filled_values(inputs)
    if clinical:
        if inner.failure:
            raise InputError(f"--predictors cannot be weighed: {inner.failure.rstrip('.')}.")
        predictors, inner = join_predictors(inputs, clinical.values, inner)
        fits, _ = with_predictors(inputs, clinical.values, fits, nested)
    if specificity and inner.failure:
        notes.append(Note(f"The model has no cut-off: {inner.failure.rstrip('.')}.", warning=True))
    elif specificity:
        decision = Decision.of(inner.scores, inputs.y[inner.rows], specificity)
        if (controls := (inputs.y[inner.rows] == 0).sum()) * (1 - specificity) < specificity - 1e-9:
            text = f"{controls} controls are too few to secure a specificity of {specificity:g}."
            notes.append(Note(f"{text} The cut-off is their highest score.", warning=True))

    part = inputs.whole(recipe.level)
    controls = np.flatnonzero(inputs.y == 0 if outcome.kind == "binary" else everyone)
    if exclude := split_list(options.exclude or dataset.provenance.get("exclude")):
        record = record | {"exclude": exclude}
    model = Model(
        ensemble=ensemble,
        expects=Expectation.of(part.X, inputs.taxonomies[recipe.level], dataset),
        shares=shares,
        protected=inputs.protected,
        clinical=clinical.encoding,
        predictors=predictors,
        decision=decision,
        familiarity=Familiarity.of(part, inner_splits(splitter, everyone, _FAMILIARITY_GROUPS)),
        usual=column_quantiles(part.X[controls], (0.05, 0.5, 0.95)),
        backgrounds=backgrounds_of(ensemble, part),
        record={"pipeline": str(recipe)} | record | _performance(inputs, recipe, splits, fits),
    )
    return model, notes


def _require_trainable(inputs: ModelInputs, recipe: Recipe) -> None:
    if reason := inputs.lacks(np.arange(len(inputs.y)), FEWEST_TO_TRAIN):
        raise InputError(f"A model cannot be trained: {reason}. Check --where and --subject.")
    if len(inputs.shaped) > 1:
        raise InputError(
            "The table holds a set of novel bins for each held-out cohort, and a model needs one "
            "set. Make it with profile --novel --hold-out none."
        )
    cohorts = [inputs.y[inputs.cohort == name] for name in set(inputs.cohort)]
    if len(cohorts) < len(inputs.y) and all((y == y[0]).all() for y in cohorts):
        raise InputError(
            f"{inputs.target.outcome.column!r} never varies within a cohort, so a model could only "
            "learn to tell the cohorts apart. Add a cohort in which it varies. If the column of "
            "--cohort names no real batches, leave that option out."
        )
    if recipe.sees is Sees.LABELS:
        raise InputError(
            f"--integrate {recipe.integrate} weighs models by the new cohort's own labels, which "
            "predict does not have. Use it in evaluate with --test, or train with avg."
        )
    if recipe.follows_test:
        raise InputError(
            "reference=test fits a new model for each test cohort, so there is no one model to "
            "save. Use unseen=adapt, which brings each new cohort to the model instead."
        )


def _fit(inputs: ModelInputs, recipe: Recipe) -> tuple[Ensemble, np.ndarray]:
    try:
        trainer = Trainer(inputs.whole(recipe.level), inputs.target, inputs.seed)
        return trainer.fit(inputs.effective(recipe), importance=True)
    except NothingSelected as error:
        raise InputError(f"There is nothing to train on: {error}. Relax that step.") from error


def _performance(
    inputs: ModelInputs, recipe: Recipe, splits: Sequence[Split], fits: Fits
) -> dict[str, Any]:
    """The ``cohorts`` and ``held_out`` of a model's card."""
    cohorts, held_out, metric = cohorts_table(inputs), [], inputs.target.metrics[0]
    if splits:
        metrics = metrics_table(inputs, [recipe], {splits[0].scheme: splits}, fits)
        metrics = metrics[metrics["metric"] == metric].dropna(subset="value").set_index("test")
        cohorts[f"held_out_{metric}"] = cohorts["cohort"].map(metrics["value"])
        mean = metrics[metrics.index == "mean"]
        held_out = _plain(mean[["scheme", "metric", "value", "ci_low", "ci_high"]])
    return {"cohorts": _plain(cohorts), "held_out": held_out[0] if held_out else {}}


def _plain(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records"))
