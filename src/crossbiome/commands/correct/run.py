"""``crossbiome.correct``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.cohorts.samples import group_names
from crossbiome.commands.correct.checks import check_confounding, compare_stages
from crossbiome.commands.correct.correction import TRANSFORMS, correct_study
from crossbiome.commands.frame import command
from crossbiome.commands.loading import load_study
from crossbiome.commands.saving import build_result, check_out, inputs_of, save
from crossbiome.data.columns import fold
from crossbiome.data.display import notebook_html
from crossbiome.data.journal import Note, announce
from crossbiome.data.study import ONE_COHORT, Study, define_study
from crossbiome.errors import InputError, check_options, choose
from crossbiome.execution.threads import limit_threads
from crossbiome.io.output.atomic import check_file_target, new_file
from crossbiome.io.output.tidy import write_tidy
from crossbiome.models.pipeline.registry import STAGES
from crossbiome.old_options import AnalysisOptions
from crossbiome.options.declaring import Source

_LABEL_OPTIONS = ("outcome", "case", "control")


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """What `correct` returns.

    Attributes
    ----------
    table
        The corrected samples x features values.
    scale
        What those values are.
    variance
        The share of variance that the cohort, and then the outcome, explain: ``term``,
        ``r2_before``, ``r2_after``, ``n`` and ``distance``.
    left_out
        The reason for each sample that was read and is not in ``table``.
    """

    table: pd.DataFrame
    scale: str
    variance: pd.DataFrame
    left_out: dict[str, str]
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        samples, features = self.table.shape
        return f"Corrected table of {samples:,} samples x {features:,} features: {self.scale}"

    def _repr_html_(self) -> str:
        warnings = (note.text for note in self.notes if note.warning)
        return notebook_html(repr(self), warnings, self.variance)


@command
def correct(
    table: Source = None,
    metadata: Source = None,
    *,
    method: str = "combat",
    covariates: list[str] | str | None = None,
    reference: str | None = None,
    transform: str | None = None,
    out: Path | str | None = None,
    report: Path | str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Correction:
    """Remove the effect of ``cohort`` from a table.

    Every sample shapes the correction of the others. To measure prediction, correct inside
    `evaluate` instead.

    Parameters
    ----------
    table, metadata
        Paths, DataFrames, or a Dataset.
    method
        ``combat``, ``limma``, ``mmuphin`` or ``conqur``.
    covariates
        Metadata columns whose effects are to be kept.
    reference
        The cohort that the others are brought to. ``combat`` and ``limma`` leave it as it is;
        ``conqur`` takes the largest by default, and can move its counts too. Not for ``mmuphin``.
    transform
        What ``combat`` and ``limma`` work on and return: ``clr`` (centred log-ratios, the default
        for abundances) or ``none``. By default concentrations are corrected as logarithms, and
        returned as concentrations.
    out
        A ``.tsv`` or ``.csv`` file to write.
    report
        A result folder to write, whose page has ordination plots before and after.
    **options
        The shared options; ``cohort`` is required. ``outcome`` is only reported on: it changes
        neither the values nor which samples are corrected.
    """
    check_options(options, AnalysisOptions)
    method = choose(method, STAGES["correct"], "--method")
    transform = None if transform is None else choose(transform, TRANSFORMS, "--transform")
    force = options.get("force", False)
    if out is not None:
        check_file_target(Path(out), force=force, inputs=inputs_of(options, table, metadata))
    try:
        check_out(report, options, table, metadata)
    except InputError as error:
        raise InputError(str(error).replace(" --out", " --report")) from None
    unlabelled = {name: value for name, value in options.items() if name not in _LABEL_OPTIONS}
    study = load_study(table, metadata, unlabelled | {"subject": "none"}, covariates=covariates)
    dataset = study.dataset
    if study.cohorts == [ONE_COHORT] and options.get("cohort") is None:
        raise InputError("correct needs --cohort, the metadata column that names each batch.")
    cohort = pd.Series(study.cohort, dataset.samples, name=options.get("cohort") or "cohort")
    outcome = _outcome(study, {name: options.get(name) for name in _LABEL_OPTIONS})

    notes = _design_notes(study, cohort, outcome)
    if fold(options.get("subject") or "none") != "none":
        notes.append(Note("No method models --subject: every sample counts once.", warning=True))
    with limit_threads(options.get("threads")):
        values = correct_study(
            study, method, transform=transform, reference=reference, seed=options.get("seed", 0)
        )
        tables = compare_stages(values, cohort, outcome, ordinate=report is not None)
    notes += values.notes
    all_notes, variance = (*dataset.notes, *notes), tables["variance"]
    if report is None:
        announce(all_notes)
    else:
        settings = {
            "method": method, "covariates": covariates, "reference": reference,
            "transform": transform, **options,
        }  # fmt: skip
        result = build_result(
            "correct", study, tables, summary=_summary(variance, method), settings=settings,
            notes=notes, scale=values.scale, classes=_classes(outcome),
        )  # fmt: skip
        save(result, report, options)

    final = values.after if values.restored is None else values.restored
    corrected = pd.DataFrame(final, dataset.samples.rename("sample_id"), dataset.features)
    if out is not None:
        with new_file(Path(out), force=force) as staged:
            write_tidy(corrected.reset_index(), staged)
    return Correction(corrected, values.scale, variance, dataset.left_out, all_notes)


def _summary(variance: pd.DataFrame, method: str) -> str:
    return " ".join(
        f"{row.term} explains {row.r2_before:.1%} of the variance before {method}, and "
        f"{row.r2_after:.1%} after."
        for row in variance.itertuples()
    )


def _classes(outcome: pd.Series | None) -> list[str]:
    return [] if outcome is None or outcome.dtype != "category" else list(outcome.cat.categories)


def _outcome(study: Study, labelling: dict[str, Any]) -> pd.Series | None:
    """The outcome of the samples that have one, as numbers or as class names."""
    labelled = define_study(study.dataset, subject="none", **labelling)
    if (outcome := labelled.outcome) is None:
        return None
    values = pd.Series(labelled.y, labelled.dataset.samples, name=outcome.column)
    if outcome.kind == "numeric":
        return values
    names = group_names(labelled)
    return values.map(dict(enumerate(names))).astype(pd.CategoricalDtype(names))


def _design_notes(study: Study, cohort: pd.Series, outcome: pd.Series | None) -> list[Note]:
    notes = []
    for _, covariate in study.covariates.items():
        notes += check_confounding(cohort, covariate, protected=True)
    protected = [fold(name) for name in study.covariates]
    if outcome is not None and fold(outcome.name) not in protected:
        notes += check_confounding(cohort, outcome, protected=False)
    if protected:
        text = (
            f"The corrected values depend on {', '.join(study.covariates)}. A test or a model of "
            "the same variable on this table can show differences that the correction created."
        )
        notes.append(Note(text, warning=True))
    return notes
