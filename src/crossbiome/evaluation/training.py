"""Fitting one recipe on all samples."""

from typing import Any

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError
from crossbiome.evaluation.inputs import Inputs
from crossbiome.models.ensemble import Trainer
from crossbiome.models.expectation import Expectation
from crossbiome.models.model import Model
from crossbiome.models.pipeline import NothingSelected
from crossbiome.models.recipe import Recipe
from crossbiome.preprocess.step import Sees
from crossbiome.validation.targets import FEWEST_TO_TRAIN


def fit_model(inputs: Inputs, recipe: Recipe, dataset: Dataset, record: dict[str, Any]) -> Model:
    if reason := inputs.lacks(np.arange(len(inputs.y)), FEWEST_TO_TRAIN):
        raise InputError(f"A model cannot be trained: {reason}. Check --where and --subject.")
    if recipe.sees is Sees.LABELS:
        raise InputError(
            f"--integrate {recipe.integrate} weighs models by the new cohort's own labels, which "
            "predict does not have. Use it in evaluate with --test, or train with avg."
        )
    part = inputs.parts[recipe.level]
    try:
        trainer = Trainer(part, inputs.target, inputs.seed)
        ensemble, shares = trainer.fit(inputs.effective(recipe), importance=True)
    except NothingSelected as error:
        raise InputError(f"There is nothing to train on: {error}. Relax that step.") from error
    expects = Expectation.of(part.X, inputs.taxonomies[recipe.level], dataset)
    return Model(ensemble, expects, shares, inputs.protected, {"pipeline": str(recipe)} | record)
