"""Every feature and Shannon diversity against every term, in each cohort."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crossbiome.cohorts.depth import thinned
from crossbiome.cohorts.samples import by_cohort
from crossbiome.commands.associate.depth import reads_to_keep
from crossbiome.commands.associate.designs import Base, Designs, Question
from crossbiome.commands.associate.fitting import Answers, answer, untestable
from crossbiome.commands.associate.options import MODELS, AssociateOptions
from crossbiome.commands.associate.terms import Term
from crossbiome.commands.associate.words import SHANNON
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import Matrix, Units, dense
from crossbiome.execution.progress import progress
from crossbiome.execution.seeds import derive_seed
from crossbiome.stats.differential.maaslin2 import rescale
from crossbiome.stats.ecology.alpha import alpha_diversity
from crossbiome.stats.missing import UNMEASURED, missing_patterns
from crossbiome.stats.regression.nested import Adjustment

# Features with fewer zeros than this hardly depend on depth, and keep all their reads.
_SPARSE = 0.05


@dataclass(eq=False)
class Cell:
    """One term in one set of samples.

    Attributes
    ----------
    question
        Or the reason why there is none.
    kept_reads
        Each sample's share of its reads, if they are thinned.
    answers
        By model, and for `SHANNON`.
    """

    samples: int
    effects: int
    question: Question | str
    kept_reads: np.ndarray | None = None
    answers: dict[str, Answers] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Scanned:
    """A term in each cohort. In ``independent``, for pooling, a subject has only one cohort."""

    term: Term
    contrasts: pd.DataFrame
    cohorts: dict[str, Cell]
    independent: list[Cell]


def scan(
    study: Study, terms: list[Term], covariates: pd.DataFrame, options: AssociateOptions
) -> list[Scanned]:
    """Test each term in a model of its own, with the covariates that are no part of it."""
    robust = any(map(options.is_robust, options.models))
    dataset, designs = study.dataset, Designs(covariates, study.subject, robust=robust)
    thins = not options.keep_depth and dataset.units is Units.COUNTS
    reads = dataset.values.sum(axis=1)
    sharing: dict[tuple[Base, int], list[tuple[Cell, Question]]] = defaultdict(list)
    patterns = list(missing_patterns(dataset.values))
    complete = len(patterns) == 1 and patterns[0][0].all()
    parts: list[tuple[Cell, np.ndarray, Cell]] = []

    def prepare(term: Term) -> Scanned:
        contrasts = designs.contrasts(term)

        def posed(members: np.ndarray) -> Cell:
            rows = designs.usable(term, members)
            return Cell(len(rows), len(contrasts), designs.pose(term, rows, contrasts.index))

        def enlist(made: Cell, pattern: int) -> None:
            if isinstance(question := made.question, Question):
                rows = question.base.rows
                made.kept_reads = reads_to_keep(question, reads[rows]) if thins else None
                sharing[question.base, pattern].append((made, question))
            else:
                _blank(made, dataset, options, np.full(len(patterns[pattern][1]), question))

        def cell(members: np.ndarray) -> Cell:
            """Features that lack the same samples share a cell of their own, in the others."""
            whole = posed(members)
            if complete:
                enlist(whole, 0)
                return whole
            _blank(whole, dataset, options, np.full(len(dataset.features), ""))
            for pattern, (measured, columns) in enumerate(patterns):
                part = posed(members[measured[members]])
                if isinstance(part.question, str) and isinstance(whole.question, Question):
                    part.question = UNMEASURED
                enlist(part, pattern)
                parts.append((whole, columns, part))
            return whole

        return Scanned(term, contrasts, *by_cohort(study, cell))

    scanned = list(map(prepare, terms))
    with progress("Testing", len(sharing)) as advance:
        for (base, pattern), cells in sharing.items():
            own = dataset if complete else dataset.take_features(patterns[pattern][1])
            _answer_cells(own.take(base.rows), study.subject[base.rows], cells, options)
            advance()
    for whole, columns, part in parts:
        for name, answers in whole.answers.items():
            answers.put(columns, part.answers[name])
    return scanned


def _blank(cell: Cell, dataset: Dataset, options: AssociateOptions, reasons: np.ndarray) -> None:
    for name in options.models:
        effects = cell.effects * (2 if MODELS[name].response == "counts" else 1)
        cell.answers[name] = Answers.blank(len(reasons), effects, cell.samples)
        cell.answers[name].status[:] = reasons
    if dataset.units.is_abundance:
        reason = cell.question if isinstance(cell.question, str) else ""
        cell.answers[SHANNON] = Answers.blank(1, cell.effects, cell.samples, reason)


def _answer_cells(
    dataset: Dataset,
    subject: np.ndarray,
    cells: list[tuple[Cell, Question]],
    options: AssociateOptions,
) -> None:
    """The terms that share their samples and covariates also share the fit without a term."""
    reasons = untestable(dataset.values, subject, options.min_prevalence)
    sparse = (dataset.values != 0).sum(axis=0) < (1 - _SPARSE) * len(subject)
    for cell, _ in cells:
        _blank(cell, dataset, options, reasons)
    even = [pair for pair in cells if pair[0].kept_reads is None]
    minding = [name for name in cells[0][0].answers if name == SHANNON or MODELS[name].minds_depth]

    def run(name: str, data: Dataset, wanted: np.ndarray, own: list[tuple[Cell, Question]]) -> None:
        if own and wanted.any():
            posed = [(question, cell.answers[name]) for cell, question in own]
            model = "linear" if name == SHANNON else name
            answer(model, *_responses(name, data), np.flatnonzero(wanted), posed, options)

    for name in cells[0][0].answers:
        if name == SHANNON:
            run(name, dataset, np.ones(1), even)
        elif name in minding and len(even) < len(cells):
            run(name, dataset, (reasons == "") & ~sparse, cells)
            run(name, dataset, (reasons == "") & sparse, even)
        else:
            run(name, dataset, reasons == "", cells)
    for cell, question in cells:
        if cell.kept_reads is not None:
            fewer = _thinned(dataset, cell.kept_reads, options.seed)
            left = untestable(fewer.values, subject, options.min_prevalence)
            for name in minding:
                if name != SHANNON:
                    cell.answers[name].status[sparse] = left[sparse]
                wanted = np.ones(1) if name == SHANNON else (left == "") & sparse
                cell.answers[name].adjustments[wanted > 0] |= Adjustment.THINNED
                run(name, fewer, wanted, [(cell, question)])


def _thinned(dataset: Dataset, shares: np.ndarray, seed: int) -> Dataset:
    """No sample is thinned so far that it could come out empty."""
    shares = np.maximum(shares, np.minimum(1, 50 / dataset.values.sum(axis=1)))
    # Drawing in the order of the features' names makes their order in the table immaterial.
    order = dataset.features.argsort()
    fewer = thinned(dataset.take_features(order), shares, derive_seed(seed, "associate"))
    values = dense(fewer.values) if isinstance(dataset.values, np.ndarray) else fewer.values
    return replace(dataset, values=values[:, np.argsort(order)])


def _responses(name: str, dataset: Dataset) -> tuple[Matrix, np.ndarray | None]:
    """What a model reads, as samples x features, and each sample's reads if it needs them."""
    if name == SHANNON:
        return alpha_diversity(dataset.values)[["shannon"]].to_numpy(), None
    if MODELS[name].response == "counts":
        return dataset.counts(f"--model {name}"), dataset.require_reads(f"--model {name}")
    if MODELS[name].response == "abundance" and dataset.units is Units.CONCENTRATIONS:
        return rescale(dense(dataset.values), "log"), None
    return dataset.relative(), None
