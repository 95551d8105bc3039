"""A model's scores, calls and explanations for a new table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, counted, listing
from crossbiome.data.journal import Note
from crossbiome.models.explain.additive import Additive
from crossbiome.models.explain.ensembles import explain_ensemble, with_predictors
from crossbiome.models.model import Model
from crossbiome.models.part import Part
from crossbiome.preprocess.step import Sees


@dataclass(frozen=True, eq=False)
class Prediction:
    """All samples of a table in a model's terms. Those whose ``status`` is "ok" can be scored.

    Attributes
    ----------
    clinical
        Samples x the model's coded predictors.
    unfamiliar
        Why each sample is unlike the training samples; empty where it is not.
    """

    model: Model
    samples: pd.Index
    part: Part
    clinical: np.ndarray
    status: np.ndarray
    unfamiliar: np.ndarray
    table_notes: list[Note]

    @classmethod
    def of(cls, model: Model, dataset: Dataset, cohort: np.ndarray) -> Prediction:
        abundances = model.expects.units.is_abundance
        X, notes = model.expects.align(dataset, model.shares)
        covariates = model.protected.encode(dataset.metadata, "The model's --protect")
        clinical = model.clinical.encode(dataset.metadata, "The model's --predictors")
        part = Part(
            X, cohort=cohort, depth=dataset.reads(), covariates=covariates, abundances=abundances
        )
        status = np.full(X.shape[0], "ok", dtype=object)
        status[np.isnan(covariates).any(axis=1)] = "a protected covariate is missing"
        if abundances:
            status[X.sum(axis=1) == 0] = "has none of the model's features"
            status[dataset.values.sum(axis=1) == 0] = "nothing was classified"
        if "ok" not in status:
            raise InputError(f"No sample can be scored: {'; '.join(sorted(set(status)))}.")
        unfamiliar = model.familiarity.reasons(part)
        return cls(model, dataset.samples, part, clinical, status, unfamiliar, notes)

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.status == "ok")

    def table(self, prevalence: float | None = None) -> pd.DataFrame:
        model, rows, target = self.model, self.rows, self.model.ensemble.target
        known = model.ensemble.score(self.part.take(rows), seed=model.record["seed"])
        if model.predictors:
            known = model.predictors.score(self.clinical[rows], known, target)
        scores = np.full((len(self.samples), *known.shape[1:]), np.nan)
        scores[rows] = known
        columns, familiar = target.score_columns(scores), self.unfamiliar == ""
        if "predicted" in columns:
            columns["predicted"] = np.where(familiar, columns["predicted"], "")
        if model.decision:
            trusted = familiar & (self.status == "ok")
            calls = np.where(scores > model.decision.cutoff, "case", "control").astype(object)
            columns["call"] = np.where(trusted, calls, None)  # type: ignore[call-overload]
            if prevalence is not None:
                columns["risk"] = np.where(trusted, model.decision.risk(scores, prevalence), np.nan)
        flags = {"unfamiliar": ~familiar, "unfamiliar_because": self.unfamiliar}
        closing = {"status": self.status, "sees": str(model.sees)}
        return pd.DataFrame({"sample_id": self.samples} | columns | flags | closing)

    def explanation(self) -> Additive:
        """For `rows`: a term for each feature that the model uses, then for each predictor."""
        model, ensemble = self.model, self.model.ensemble
        found = explain_ensemble(ensemble, model.backgrounds, self.part.take(self.rows))
        if not model.predictors:
            return found
        return with_predictors(found, model.predictors, self.clinical[self.rows], ensemble.target)

    def notes(self) -> list[Note]:
        notes = list(self.table_notes)
        if self.model.sees is not Sees.NOTHING:
            text = (
                "This model sees the features of each whole new cohort, so a score depends on the "
                "other samples. It assumes a mix of outcomes like that of its training cohorts."
            )
            notes.append(Note(text))
        if lacking := int(np.isnan(self.clinical).any(axis=1).sum()):
            text = f"A predictor is missing for {counted(lacking, 'sample')}"
            notes.append(Note(f"{text}; it was given the average effect."))
        for reason in sorted(set(self.status) - {"ok"}):
            named = listing(self.samples[self.status == reason], 5)
            notes.append(Note(f"No score for {named}: {reason}.", warning=True))
        strange = np.where(self.status == "ok", self.unfamiliar, "")
        for reason in sorted(set(strange) - {""}):
            text = (
                f"Unlike the training samples, because {reason}: "
                f"{listing(self.samples[strange == reason], 5)}. Do not rely on such a score; "
                "check the body site, the profiler and the number of reads."
            )
            notes.append(Note(text, warning=True))
        return notes
