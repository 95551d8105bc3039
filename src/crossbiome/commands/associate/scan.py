"""Every feature and Shannon diversity against every term, in each cohort."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crossbiome.cohorts.depth import correct_depth
from crossbiome.cohorts.splitting import ByCohort, split_study
from crossbiome.commands.associate.fitting import TermResults, fit_features, untestable
from crossbiome.commands.associate.options import MODELS, AssociateOptions
from crossbiome.commands.associate.terms import NullDesign, Term, TermDesign, TermDesigns
from crossbiome.commands.associate.words import SHANNON
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import Matrix, Units, dense
from crossbiome.execution.progress import progress
from crossbiome.stats.differential.maaslin2 import rescale
from crossbiome.stats.ecology.alpha import alpha_diversity
from crossbiome.stats.missing import UNMEASURED, missing_patterns
from crossbiome.stats.regression.nested import Adjustment

# Features with fewer zeros than this hardly depend on depth, and keep all their reads.
_SPARSE = 0.05


@dataclass(eq=False)
class CohortTests:
    """One term in one set of samples.

    Attributes
    ----------
    design
        Or the reason why there is none.
    least_reads_kept
        The smallest share of a sample's reads that the depth correction leaves.
    fits
        By model, and for `SHANNON`.
    """

    samples: int
    effects: int
    design: TermDesign | str
    least_reads_kept: float = 1.0
    fits: dict[str, TermResults] = field(default_factory=dict)


_Pending = tuple[CohortTests, TermDesign]


@dataclass(frozen=True, eq=False)
class TermScan:
    """A term in each cohort."""

    term: Term
    contrasts: pd.DataFrame
    tests: ByCohort[CohortTests]


def scan(
    study: Study, terms: list[Term], covariates: pd.DataFrame, options: AssociateOptions
) -> list[TermScan]:
    """Test each term in a model of its own, with the covariates that are no part of it."""
    robust = any(map(options.is_robust, options.models))
    dataset, designs = study.dataset, TermDesigns(covariates, study.subject, robust=robust)
    sharing: dict[tuple[NullDesign, int], list[_Pending]] = defaultdict(list)
    patterns = list(missing_patterns(dataset.values))
    complete = len(patterns) == 1 and patterns[0][0].all()
    parts: list[tuple[CohortTests, np.ndarray, CohortTests]] = []
    cohorts = split_study(study)

    def prepare(term: Term) -> TermScan:
        contrasts = designs.contrasts(term)

        def designed(members: np.ndarray) -> CohortTests:
            rows = designs.usable(term, members)
            design = designs.design(term, rows, contrasts.index)
            return CohortTests(len(rows), len(contrasts), design)

        def enlist(made: CohortTests, pattern: int) -> None:
            if isinstance(design := made.design, TermDesign):
                sharing[design.null, pattern].append((made, design))
            else:
                _blank(made, dataset, options, np.full(len(patterns[pattern][1]), design))

        def cell(members: np.ndarray) -> CohortTests:
            """Features that lack the same samples share a cell of their own, in the others."""
            whole = designed(members)
            if complete:
                enlist(whole, 0)
                return whole
            _blank(whole, dataset, options, np.full(len(dataset.features), ""))
            for pattern, (measured, columns) in enumerate(patterns):
                part = designed(members[measured[members]])
                if isinstance(part.design, str) and isinstance(whole.design, TermDesign):
                    part.design = UNMEASURED
                enlist(part, pattern)
                parts.append((whole, columns, part))
            return whole

        return TermScan(term, contrasts, cohorts.map(cell))

    scans = list(map(prepare, terms))
    with progress("Testing", len(sharing)) as advance:
        for (null, pattern), cells in sharing.items():
            measured = dataset if complete else dataset.take_features(patterns[pattern][1])
            _fit_cells(replace(study, dataset=measured).take(null.rows), cells, options)
            advance()
    for whole, columns, part in parts:
        for name, fits in whole.fits.items():
            fits.put(columns, part.fits[name])
    return scans


def _blank(
    cell: CohortTests, dataset: Dataset, options: AssociateOptions, reasons: np.ndarray
) -> None:
    for name in options.models:
        effects = cell.effects * (2 if MODELS[name].response == "counts" else 1)
        cell.fits[name] = TermResults.blank(len(reasons), effects, cell.samples)
        cell.fits[name].status[:] = reasons
    if dataset.units.is_abundance:
        reason = cell.design if isinstance(cell.design, str) else ""
        cell.fits[SHANNON] = TermResults.blank(1, cell.effects, cell.samples, reason)


def _fit_cells(study: Study, cells: list[_Pending], options: AssociateOptions) -> None:
    """The terms that share their samples and covariates also share the fit without a term."""
    dataset, subject = study.dataset, study.subject
    reasons = untestable(dataset.values, subject, options.min_prevalence)
    sparse = (dataset.values != 0).sum(axis=0) < (1 - _SPARSE) * len(subject)
    even, uneven = [], []
    for cell, design in cells:
        _blank(cell, dataset, options, reasons)
        checked = [] if options.keep_depth else [design.unstandardised()]
        depth = correct_depth(study, checked, options.seed)
        cell.least_reads_kept = float(depth.shares.min())
        if depth.needed:
            uneven.append((cell, design, depth))
        else:
            even.append((cell, design))
    minding = [name for name in cells[0][0].fits if name == SHANNON or MODELS[name].minds_depth]

    def run(name: str, data: Dataset, wanted: np.ndarray, cells: list[_Pending]) -> None:
        if cells and wanted.any():
            pending = [(design, cell.fits[name]) for cell, design in cells]
            model = "linear" if name == SHANNON else name
            fit_features(model, *_responses(name, data), np.flatnonzero(wanted), pending, options)

    for name in cells[0][0].fits:
        if name == SHANNON:
            run(name, dataset, np.ones(1), even)
        elif name in minding and uneven:
            run(name, dataset, (reasons == "") & ~sparse, cells)
            run(name, dataset, (reasons == "") & sparse, even)
        else:
            run(name, dataset, reasons == "", cells)
    for cell, design, depth in uneven:
        fewer = depth.corrected()
        left = untestable(fewer.values, subject, options.min_prevalence)
        for name in minding:
            if name != SHANNON:
                cell.fits[name].status[sparse] = left[sparse]
            wanted = np.ones(1) if name == SHANNON else (left == "") & sparse
            cell.fits[name].adjustments[wanted > 0] |= Adjustment.THINNED
            run(name, fewer, wanted, [(cell, design)])


def _responses(name: str, dataset: Dataset) -> tuple[Matrix, np.ndarray | None]:
    """What a model reads, as samples x features, and each sample's reads if it needs them."""
    if name == SHANNON:
        return alpha_diversity(dataset.values)[["shannon"]].to_numpy(), None
    if MODELS[name].response == "counts":
        return dataset.counts(f"--model {name}"), dataset.require_reads(f"--model {name}")
    if MODELS[name].response == "abundance" and dataset.units is Units.CONCENTRATIONS:
        return rescale(dense(dataset.values), "log"), None
    return dataset.relative(), None
