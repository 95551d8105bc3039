"""Batch correction of a whole table."""

from dataclasses import dataclass

import numpy as np

from crossbiome.commands.correct.options import CorrectOptions
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.data.study import Study
from crossbiome.data.units import Units, dense
from crossbiome.errors import InputError, choose, counted, listing
from crossbiome.execution.seeds import derive_seed
from crossbiome.models.pipeline.registry import build_step
from crossbiome.preprocess.batch import BatchCorrector, CohortStep
from crossbiome.preprocess.complete import missing_notes
from crossbiome.preprocess.conqur import ConQuR
from crossbiome.preprocess.normalisers import centred_log_ratios
from crossbiome.stats.batch.location_scale import choose_pseudocount
from crossbiome.stats.differential.maaslin2 import rescale
from crossbiome.stats.groups import group_codes, indicators
from crossbiome.stats.missing import missing_patterns
from crossbiome.stats.regression.design import build_design


@dataclass(frozen=True, eq=False)
class CorrectedValues:
    """A table before and after, both on the ``scale`` that it describes in words.

    ``before`` and ``after`` are complete, for comparing samples. Where the user should get other
    values than ``after``, such as with their missing ones, they are in ``restored``.
    """

    before: np.ndarray
    after: np.ndarray
    scale: str
    are_abundances: bool
    notes: list[Note]
    restored: np.ndarray | None = None


def correct_study(study: Study, options: CorrectOptions) -> CorrectedValues:
    """Remove the cohorts' effects, and keep those of ``study.covariates``."""
    _require_batches(study)
    method, transform, reference = options.method, options.transform, options.reference
    if method == "conqur":
        return _conqur(study, options)
    settings: dict[str, object] = {}
    if method == "mmuphin":
        _check_mmuphin(study.dataset, transform, reference)
        before, described = dense(study.dataset.values), f"{study.dataset.units}, as in the input"
    else:
        before, described = _transformed(study.dataset, transform)
        settings["clip"] = False
        if reference is not None:
            settings["reference"] = choose(reference, study.cohorts, "--reference cohort")
    covariates = build_design(study.covariates).matrix[:, 1:]
    missing = np.isnan(before)
    if missing.any():
        before = _expected(before, study.cohort, covariates, scatter=method == "combat")
    step = build_step("correct", method, "", settings)
    after = step.fit_transform(before, cohort=study.cohort, covariates=covariates)
    if method == "mmuphin" and study.dataset.units is Units.COUNTS:
        after = np.rint(after).astype(np.int64)
    notes = _unadjusted(step, study, method)
    notes += missing_notes(study.dataset, "They stay missing; the others set the correction.")
    restored = None if study.dataset.units.is_abundance else np.where(missing, np.nan, after)
    if restored is not None and _takes_logs(study.dataset, transform):
        restored = np.where(dense(study.dataset.values) == 0, 0, 2**restored)
    return CorrectedValues(before, after, described, method == "mmuphin", notes, restored)


def _takes_logs(dataset: Dataset, transform: str | None) -> bool:
    return dataset.units is Units.CONCENTRATIONS and transform is None


def _expected(
    values: np.ndarray, cohort: np.ndarray, covariates: np.ndarray, *, scatter: bool
) -> np.ndarray:
    """With stand-ins for the missing values that leave each cohort's effect as the others give it.

    A stand-in is what the cohort and covariates predict. With ``scatter`` they lie above and below
    that by turns, which also keeps the cohort's variance.
    """
    codes, values = group_codes(cohort), values.copy()
    design = np.hstack([indicators(codes), covariates - covariates.mean(axis=0)])
    for measured, columns in missing_patterns(values):
        known = values[np.ix_(measured, columns)]
        if measured.all() or not measured.any():
            values[:, columns] = np.nan_to_num(values[:, columns])
            continue
        centre = known.mean(axis=0)
        expected = centre + design @ np.linalg.lstsq(design[measured], known - centre)[0]
        squares = np.square(values[:, columns] - expected)
        for code in np.unique(codes[~measured]) if scatter else ():
            gaps, peers = ~measured & (codes == code), measured & (codes == code)
            peers = peers if peers.sum() > 1 else measured
            turns = np.arange(gaps.sum()) % 2 - np.mean(np.arange(gaps.sum()) % 2)
            variance = squares[peers].sum(axis=0) / max(peers.sum() - 1, 1)
            expected[gaps] += np.outer(turns / (turns.std() or 1), np.sqrt(variance))
        values[np.ix_(~measured, columns)] = expected[~measured]
    return values


def _conqur(study: Study, options: CorrectOptions) -> CorrectedValues:
    dataset, reference = study.dataset, options.reference
    if options.transform == "clr" or not dataset.units.is_abundance:
        raise InputError("conqur corrects untransformed abundances. Use --method combat or limma.")
    if reference is not None:
        reference = choose(reference, study.cohorts, "--reference cohort")
    before = dense(dataset.counts("conqur"))
    # In the order of their names, so that each count gets the same noise in any file.
    rows = dataset.samples.argsort()
    cells = np.ix_(rows, dataset.features.argsort())
    counts, cohort = np.rint(before[cells]), study.cohort[rows]
    covariates = build_design(study.covariates).matrix[rows, 1:]
    step = ConQuR(reference, random_state=derive_seed(options.seed, "correct"))
    step.fit(counts, cohort=cohort, covariates=covariates)
    after = np.empty(before.shape, np.int64)
    after[cells] = step.transform_counts(counts, cohort, covariates)
    notes = _lone_cohorts(step, study)
    if skipped := before.shape[1] - len(step.adjusted_):
        text = f"Not adjusted, being present in too few samples: {counted(skipped, 'feature')}."
        notes.append(Note(text))
    scale = f"counts, as in cohort {step.cohorts_[step.reference_]}; totals are not kept"
    return CorrectedValues(before, after, scale, True, notes)


def _require_batches(study: Study) -> None:
    sizes = np.unique(study.cohort, return_counts=True)[1]
    if (sizes > 1).sum() < 2:
        raise InputError(
            "Batch correction needs at least two cohorts of two or more samples, and the "
            f"{counted(len(study.cohort), 'sample')} fall into {listing(study.cohorts, 6)}. "
            "Check --cohort and --where."
        )


def _held(dataset: Dataset) -> str:
    return "unbounded values" if dataset.units is Units.UNBOUNDED else str(dataset.units)


def _check_mmuphin(dataset: Dataset, transform: str | None, reference: str | None) -> None:
    if not dataset.units.is_abundance:
        raise InputError(
            f"mmuphin corrects abundances, and the table holds {_held(dataset)}. "
            "Use --method combat or limma."
        )
    if reference is not None or transform == "clr":
        option = "--transform clr" if reference is None else "--reference"
        raise InputError(f"mmuphin has no {option}. Leave it out, or use --method combat or limma.")


def _transformed(dataset: Dataset, transform: str | None) -> tuple[np.ndarray, str]:
    """The values for a method that assumes additive effects, and their description."""
    if not dataset.units.is_abundance:
        if transform == "clr":
            raise InputError(
                f"--transform clr needs abundances, and the table holds {_held(dataset)}."
            )
        if _takes_logs(dataset, transform):
            described = "concentrations, corrected as logarithms; zeros stay zero"
            return rescale(dense(dataset.values), "log"), described
        return dense(dataset.values), "that of the input"
    if transform == "none":
        described = f"{dataset.units}, but values can be negative and totals are not kept"
        return dense(dataset.values), described
    fractions = dense(dataset.relative())
    pseudocount = choose_pseudocount(fractions)
    described = f"centred log-ratios (natural log of fractions + {pseudocount:.3g})"
    return centred_log_ratios(fractions, pseudocount), described


def _lone_cohorts(step: CohortStep, study: Study) -> list[Note]:
    lone = sorted(set(study.cohort) - set(step.cohorts_))
    text = f"A cohort of one sample has no effect to estimate. Not corrected: {listing(lone)}."
    return [Note(text, warning=True)] if lone else []


def _unadjusted(step: BatchCorrector, study: Study, method: str) -> list[Note]:
    notes = _lone_cohorts(step, study)
    skipped = study.dataset.features[step.spread_ == 0]
    why = "present in too few samples or cohorts"
    if method != "mmuphin":
        why = "constant within a cohort"
    if len(skipped) == len(step.spread_):
        raise InputError(
            f"{method} can adjust no feature, because each is {why}. "
            "Leave out the smallest cohorts with --where, or use --method limma."
        )
    if len(skipped):
        notes.append(
            Note(
                f"Not adjusted, being {why}: {len(skipped):,} of "
                f"{counted(len(step.spread_), 'feature')}, such as {skipped[0]!r}."
            )
        )
    return notes
