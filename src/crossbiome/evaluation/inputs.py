"""A study as the arrays that pipelines run on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.levels import at_level
from crossbiome.data.study import Study
from crossbiome.data.units import Units
from crossbiome.models.part import Part
from crossbiome.models.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Inputs:
    """All samples, at each taxonomic level that a recipe asks for (None: the table's own).

    Rows and columns are sorted by name, so that their order in the file changes nothing.
    """

    samples: pd.Index
    y: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    units: Units
    parts: dict[str | None, Part]
    taxonomies: dict[str | None, pd.DataFrame]
    seed: int

    @classmethod
    def of(cls, study: Study, recipes: Iterable[Recipe], seed: int) -> Inputs:
        rows = study.dataset.samples.argsort()
        y, cohort = study.y[rows], study.cohort[rows]
        subject, reads = pd.factorize(study.subject[rows])[0], study.dataset.reads()
        parts, taxonomies = {}, {}
        for level in dict.fromkeys(recipe.level for recipe in recipes):
            dataset = dataset_at(study.dataset, level)
            columns = dataset.features.argsort()
            X = dataset.relative()[np.ix_(rows, columns)]
            parts[level] = Part(X, y, cohort, subject, None if reads is None else reads[rows])
            taxonomies[level] = dataset.taxonomy.iloc[columns]
        samples, units = study.dataset.samples[rows], study.dataset.units
        return cls(samples, y, cohort, subject, units, parts, taxonomies, seed)


def dataset_at(dataset: Dataset, level: str | None) -> Dataset:
    return dataset if level is None else at_level(dataset, level)
