"""A fitted pipeline, with all that it needs to score a new table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset, Note
from crossbiome.data.errors import counted
from crossbiome.data.outcome import Outcome
from crossbiome.models.expectation import Expectation
from crossbiome.models.part import Part
from crossbiome.models.pipeline import Pipeline
from crossbiome.preprocess.step import Sees, sees_of


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `crossbiome.train` returns and a model file holds.

    Attributes
    ----------
    shares
        The importance of each of ``expects``' features; 0 for those that are not used.
    record
        JSON-ready: the ``pipeline``'s name, ``data``, ``seed`` and ``versions``.
    """

    pipeline: Pipeline
    expects: Expectation
    shares: np.ndarray
    record: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.summary

    @property
    def summary(self) -> str:
        data = self.record["data"]
        return (
            f"{self.record['pipeline']} for {Outcome(**data['outcome'])}, trained on "
            f"{counted(data['samples'], 'sample')} of {counted(len(data['cohorts']), 'cohort')}, "
            f"with {counted(len(self.pipeline.used), 'feature')}."
        )

    @property
    def importance(self) -> pd.Series:
        """The share of each feature that reaches the learner, largest first."""
        shares = pd.Series(self.shares, self.expects.taxonomy.index, name="importance")
        return shares.iloc[self.pipeline.used].sort_values(ascending=False, kind="stable")

    def score(self, dataset: Dataset, cohort: np.ndarray) -> tuple[pd.DataFrame, list[Note]]:
        """Each sample's ``score``, and a ``status`` that says why it has none."""
        X, notes = self.expects.align(dataset, self.shares)
        status = np.full(X.shape[0], "ok", dtype=object)
        if self.expects.units.is_abundance:
            status[X.sum(axis=1) == 0] = "has none of the model's features"
            status[dataset.values.sum(axis=1) == 0] = "nothing was classified"
        rows, score = np.flatnonzero(status == "ok"), np.full(X.shape[0], np.nan)
        if len(rows):
            score[rows] = self.pipeline.score(
                Part(X, None, cohort, None, dataset.reads()).take(rows)
            )
        if sees_of(*(step for _, step in self.pipeline.steps)) is Sees.FEATURES:
            text = "This model adapts to each new cohort, so a score depends on the other samples."
            notes.append(Note(text))
        return pd.DataFrame({"sample_id": dataset.samples, "score": score, "status": status}), notes
