"""Fitting one recipe on all samples."""

from typing import Any

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError
from crossbiome.evaluation.inputs import Inputs
from crossbiome.models.expectation import Expectation
from crossbiome.models.model import Model
from crossbiome.models.pipeline import Fitter, NothingSelected, importances
from crossbiome.models.recipe import Recipe
from crossbiome.models.tuning import tuned_choices
from crossbiome.validation.splits import FEWEST_TO_TRAIN, subjects_by_class


def fit_model(inputs: Inputs, recipe: Recipe, dataset: Dataset, record: dict[str, Any]) -> Model:
    controls, cases = subjects_by_class(inputs.y, inputs.subject)
    if min(controls, cases) < FEWEST_TO_TRAIN:
        raise InputError(
            f"Training needs at least {FEWEST_TO_TRAIN} subjects in each class, and has {cases} "
            f"among the cases and {controls} among the controls. Check --where and --subject."
        )
    part = inputs.parts[recipe.level]
    try:
        choices = tuned_choices(recipe.effective(inputs.units), part, inputs.seed)
        pipeline, transformed = Fitter(part, inputs.seed).fit(choices)
    except NothingSelected as error:
        raise InputError(f"There is nothing to train on: {error}. Relax that step.") from error
    shares = np.zeros(part.X.shape[1])
    shares[pipeline.used] = importances(pipeline, transformed)
    expects = Expectation.of(part.X, inputs.taxonomies[recipe.level], dataset)
    return Model(pipeline, expects, shares, {"pipeline": str(recipe)} | record)
