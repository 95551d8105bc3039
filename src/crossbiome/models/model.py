"""A fitted model, with all that it needs to score a new table."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset, Note
from crossbiome.data.errors import InputError, counted
from crossbiome.data.outcome import Outcome
from crossbiome.models.encoding import Encoding
from crossbiome.models.ensemble import Ensemble
from crossbiome.models.expectation import Expectation
from crossbiome.models.integration import seen_by
from crossbiome.models.part import Part
from crossbiome.preprocess.step import Sees, most_seen


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `crossbiome.train` returns and a model file holds.

    Attributes
    ----------
    shares
        The importance of each of ``expects``' features; 0 for those that are not used.
    protected
        The covariates whose effects batch correction keeps.
    record
        JSON-ready: the ``pipeline``'s name, ``data``, ``seed`` and ``versions``.
    """

    ensemble: Ensemble
    expects: Expectation
    shares: np.ndarray
    protected: Encoding
    record: dict[str, Any]

    def __repr__(self) -> str:
        return self.summary

    @property
    def outcome(self) -> Outcome:
        return self.ensemble.target.outcome

    @property
    def summary(self) -> str:
        data = self.record["data"]
        return (
            f"{self.record['pipeline']} model of {self.outcome}, trained on "
            f"{counted(data['samples'], 'sample')} of {counted(len(data['cohorts']), 'cohort')}, "
            f"with {counted(len(self.ensemble.used), 'feature')}."
        )

    @property
    def importance(self) -> pd.Series:
        """The share of each feature that reaches a learner, largest first."""
        shares = pd.Series(self.shares, self.expects.taxonomy.index, name="importance")
        return shares.iloc[self.ensemble.used].sort_values(ascending=False, kind="stable")

    @property
    def sees(self) -> Sees:
        steps = [step for member in self.ensemble.members for _, step in member.steps]
        return most_seen(
            seen_by(self.ensemble.method), *(getattr(step, "sees", Sees.NOTHING) for step in steps)
        )

    def adapting(self, adapt: bool = True) -> Model:
        """A copy whose batch correction does, or does not, learn each new cohort's effects."""
        if adapt and all(c.stage != "correct" for c, _ in self.ensemble.members[0].steps):
            raise InputError(
                "--adapt needs the feature means and variances that batch correction stores, and "
                "this model has none. Train it with --transform log --correct combat."
            )
        unseen = "adapt" if adapt else "keep"
        members = [
            replace(
                member,
                steps=tuple(
                    (c, copy(step).set_params(unseen=unseen) if c.stage == "correct" else step)
                    for c, step in member.steps
                ),
            )
            for member in self.ensemble.members
        ]
        return replace(self, ensemble=replace(self.ensemble, members=members))

    def score(self, dataset: Dataset, cohort: np.ndarray) -> tuple[pd.DataFrame, list[Note]]:
        """Each sample's ``score``, and a ``status`` that says why it has none."""
        X, notes = self.expects.align(dataset, self.shares)
        covariates = self.protected.encode(dataset.metadata, "The model's --protect")
        status = np.full(X.shape[0], "ok", dtype=object)
        status[np.isnan(covariates).any(axis=1)] = "a protected covariate is missing"
        if self.expects.units.is_abundance:
            status[X.sum(axis=1) == 0] = "has none of the model's features"
            status[dataset.values.sum(axis=1) == 0] = "nothing was classified"
        if not len(rows := np.flatnonzero(status == "ok")):
            raise InputError(f"No sample can be scored: {'; '.join(sorted(set(status)))}.")
        part = Part(X, cohort=cohort, depth=dataset.reads(), covariates=covariates)
        known = self.ensemble.score(part.take(rows), seed=self.record["seed"])
        scores = np.full((len(status), *known.shape[1:]), np.nan)
        scores[rows] = known
        if self.sees is not Sees.NOTHING:
            text = (
                "This model sees the features of each whole new cohort, so a score depends on the "
                "other samples. It assumes a mix of outcomes like that of its training cohorts."
            )
            notes.append(Note(text))
        columns = self.ensemble.target.score_columns(scores)
        table = pd.DataFrame({"sample_id": dataset.samples, **columns, "status": status})
        return table.assign(sees=str(self.sees)), notes
