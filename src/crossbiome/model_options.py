"""Options of the commands that fit models. The text under each is its help on the command line."""

from pathlib import Path
from typing import TypedDict

from crossbiome.options import AnalysisOptions, ReadOptions


class PipelineOptions(TypedDict, total=False):
    """The steps to fit. Commas list alternatives, and colons add parameters."""

    model: list[str] | str | None
    """forest (the default), xgboost, lasso, mlp, knn or svm. Parameters follow colons, as in
    forest:n_estimators=500."""
    filter: list[str] | str | None
    """abundance, prevalence or variance, with a cut-off such as abundance:0.1%."""
    correct: list[str] | str | None
    """Batch correction: limma, combat or mmuphin."""
    select: list[str] | str | None
    """wilcoxon, ttest, lefse, lefse-microeco, maaslin2, ancombc, ancombc2 or metagenomeseq, with
    a q-value such as wilcoxon:0.05."""
    normalise: list[str] | str | None
    """rank.unit, log.clr, log.std, log.unit, std or none. By default, what the learner needs."""
    resample: list[str] | str | None
    """smote balances the training classes."""
    scale: list[str] | str | None
    """minmax scales each feature to its training range."""
    tune: int | None
    """Tune the learner with this many trials, inside each training part."""
    preset: str | None
    """wgs-crc, wgs-adenoma, 16s-crc or 16s-adenoma."""
    pipeline: Path | str | None
    """A TOML file with any of the steps above."""


class TrainOptions(AnalysisOptions, PipelineOptions, total=False):
    """All options of ``train``."""


class ValidationOptions(TrainOptions, total=False):
    """All options that ``evaluate`` and ``search`` share."""

    scheme: list[str] | str | None
    """lodo (leave one cohort out), cv (pooled k-fold), within (k-fold in each cohort) or cross
    (each cohort to each other). By default lodo, or cv if there is one cohort."""
    folds: int
    """Folds of cross-validation (default 5)."""
    repeats: int
    """Repeats of cross-validation (default 3)."""
    scheduler: str | None
    """Address of a Dask scheduler to run on."""


class PredictOptions(ReadOptions, total=False):
    """All options of ``predict``."""

    cohort: str | None
    """Metadata column that names each sample's study, for a model with batch correction."""
    where: list[str] | str | None
    """Score only the samples that meet a condition. Repeatable."""
    threads: int | None
    """Threads to use (default: all cores)."""
    force: bool
    """Replace the file at --out."""
