"""What a model knows of its training table, and fitting a new table to that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, counted, listing
from crossbiome.data.journal import Note
from crossbiome.data.matching import match_features
from crossbiome.data.taxonomy import short_name
from crossbiome.data.units import Matrix, Units, dense, sum_columns

# A profile lists only the taxa that it found, so lacking half is normal; lacking genes is not.
_LEAST_COVERAGE = {True: 0.2, False: 0.5}
_SOUND_COVERAGE = 0.8
_WHOLE, _SHORT_PROFILE = 0.9, 50
_FAR = 10  # training standard deviations


@dataclass(frozen=True, eq=False)
class Expectation:
    """All features of the training table, in the model's order.

    Attributes
    ----------
    fill
        Stands in for an absent feature: 0 for abundances, and otherwise the training median.
    spread
        For abundances, the share of samples that have the feature; otherwise its deviation.
    """

    taxonomy: pd.DataFrame
    units: Units
    database: Any
    fill: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, X: Matrix, taxonomy: pd.DataFrame, dataset: Dataset) -> Expectation:
        if dataset.units.is_abundance:
            fill, spread = np.zeros(X.shape[1]), (X > 0).mean(axis=0)
        else:
            fill, spread = np.median(dense(X), axis=0), dense(X).std(axis=0)
        return cls(taxonomy, dataset.units, dataset.provenance.get("database"), fill, spread)

    def align(self, dataset: Dataset, importance: np.ndarray | None) -> tuple[Matrix, list[Note]]:
        """The table in the model's features and units, and what the user should know about it.

        Before a model is fitted, there is no ``importance`` and all features count alike.
        """
        dataset = self._in_units(dataset)
        places = match_features(self.taxonomy, dataset)
        listed = np.bincount(places[places >= 0], minlength=len(self.taxonomy))
        X = sum_columns(dataset.relative(), places, len(self.taxonomy))
        notes = self._coverage(dataset, listed > 0, importance)
        database = dataset.provenance.get("database")
        if self.database and database and database != self.database:
            text = f"The model's table was profiled with {self.database}, and this with {database}."
            notes.append(Note(f"{text} Names and abundances may differ for that reason.", True))
        if self.units.is_abundance:
            return X, notes
        X = np.where(listed > 0, dense(X) / np.maximum(listed, 1), self.fill)
        return X, notes + self._scale_notes(X, (listed > 0) & (self.spread > 0))

    def _in_units(self, dataset: Dataset) -> Dataset:
        if not self.units.is_abundance:
            return replace(dataset, units=Units.UNBOUNDED)
        if dataset.units.is_abundance:
            return dataset
        if dataset.values.min() < 0:
            raise InputError(
                f"The model was trained on abundances ({self.units}), but the new table has "
                "negative values. Give it the untransformed table."
            )
        return replace(dataset, units=Units.AMOUNTS)

    def _coverage(
        self, dataset: Dataset, listed: np.ndarray, shares: np.ndarray | None
    ) -> list[Note]:
        """Refuses a table that shares too little.

        A rare taxon is absent from most true profiles too, so for that decision each feature's
        importance is weighted by how often training saw it.
        """
        abundances = self.units.is_abundance
        importance = 1.0 * (self.spread > 0) if shares is None else shares
        weight = importance * self.spread if abundances else importance
        coverage = weight[listed].sum() / weight.sum() if weight.any() else listed.mean()
        absent = np.flatnonzero(~listed & (importance > 0))
        if not len(absent) and listed.any():
            return []
        names = self.taxonomy.index[absent[np.argsort(-weight[absent], kind="stable")[:3]]]
        lacking = (
            f"The table lacks {len(absent):,} of the {counted((importance > 0).sum(), 'feature')} "
            f"that the model uses, such as {listing(map(short_name, names))}"
        )
        if shares is not None:
            lacking += f". They carry {shares[absent].sum():.1%} of its importance"
        # A whole profile from another body site is a sample to flag, not a table to refuse.
        to_flag = shares is not None and abundances and listed.any() and _is_whole(dataset)
        if coverage < _LEAST_COVERAGE[abundances] and not to_flag:
            raise InputError(
                f"{lacking}. With so little shared, a score would mean nothing. The table's "
                f"features are named like {listing(dataset.features[:2])}. Profile it as the "
                "training table was, or match the names with --level, --taxonomy or --synonyms."
            )
        filled = "zero" if abundances else "their training medians"
        return [Note(f"{lacking}. They were taken as {filled}.", coverage < _SOUND_COVERAGE)]

    def _scale_notes(self, X: np.ndarray, judged: np.ndarray) -> list[Note]:
        distances = np.abs(X - self.fill)[:, judged] / self.spread[judged]
        if not distances.size or np.median(distances) < _FAR:
            return []
        text = (
            f"The values lie typically {np.median(distances):.0f} standard deviations from the "
            "training values. Check that both tables are on one scale, such as log2."
        )
        return [Note(text, warning=True)]


def _is_whole(dataset: Dataset) -> bool:
    """Whether it is a short list that accounts for its samples, so that the rest is really absent.

    Counts cannot show that, and a long list that shares little is more likely named differently.
    """
    if dataset.units.whole is None or len(dataset.features) > _SHORT_PROFILE:
        return False
    return bool(dataset.relative().sum(axis=1).max() > _WHOLE)
