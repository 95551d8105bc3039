"""Options of the commands that fit models. The text under each is its help on the command line."""

from pathlib import Path
from typing import TypedDict

from crossbiome.old_options import AnalysisOptions, ReadOptions


class PipelineOptions(TypedDict, total=False):
    """The steps to fit. Commas list alternatives, and colons add parameters."""

    model: list[str] | str | None
    """default, forest, xgboost, lasso, mlp, knn, svm or coxboost. Parameters follow colons, as in
    forest:n_estimators=500."""
    filter: list[str] | str | None
    """abundance, prevalence or variance, with a cut-off such as abundance:0.1%."""
    transform: list[str] | str | None
    """log takes logarithms before batch correction."""
    correct: list[str] | str | None
    """Batch correction: limma, combat, mmuphin or conqur. With :unseen=adapt or :reference=test,
    it also learns from the held-out cohort's features."""
    protect: list[str] | str | None
    """Metadata columns, other than the outcome, whose effects batch correction keeps."""
    select: list[str] | str | None
    """wilcoxon, ttest, lefse, lefse-microeco, maaslin2, ancombc, ancombc2 or metagenomeseq, with
    a q-value such as wilcoxon:0.05."""
    normalise: list[str] | str | None
    """rank.unit, log.clr, log.std, log.unit, std or none. By default, what the learner needs."""
    resample: list[str] | str | None
    """smote balances the training classes."""
    scale: list[str] | str | None
    """minmax scales each feature to its training range."""
    integrate: list[str] | str | None
    """How to combine cohorts: merge (the default), avg, n-avg, cs-avg, reg-a, reg-s, val-auc,
    loso-auc, val-rmse, loso-rmse, val-cindex, rank-mean, rank-geometric, stuart, rra or barc. Or
    blocks: stack-avg, stack-loso or block:NAME."""
    tune: int | None
    """Tune the learner with this many trials, inside each training part."""
    preset: str | None
    """wgs-crc, wgs-adenoma, 16s-crc or 16s-adenoma."""
    pipeline: Path | str | None
    """A TOML file with any of the steps above, or the folder of a search."""


class ModelOptions(AnalysisOptions, PipelineOptions, total=False):
    """What every command that fits a model takes."""

    classes: list[str] | str | None
    """Three or more outcome values to tell apart. By default, all of a text column's."""
    event: str | None
    """For survival: the column that says whether the event happened at the time in --outcome."""


class ClinicalOptions(TypedDict, total=False):
    """What a model holds beside its pipeline."""

    predictors: list[str] | str | None
    """Metadata columns that the model takes beside the features, such as age. Values may be
    missing."""
    specificity: float
    """The specificity that the cut-off between two classes aims at (default 0.9). 0 skips the
    cut-off, and the extra models that are fitted to choose it."""


class TrainOptions(ModelOptions, ClinicalOptions, total=False):
    """All options of ``train``."""


class ValidationOptions(ModelOptions, total=False):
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


class ScrutinyOptions(TypedDict, total=False):
    """Further questions about the first pipeline of an evaluation."""

    covariates: list[str] | str | None
    """Possible confounders, such as age,sex,BMI. Asks whether the microbiome adds to them."""
    by: list[str] | str | None
    """Metadata columns, such as the tumour stage, whose subgroups get a score each."""
    other_diseases: list[str] | str | None
    """Outcome values that are neither case nor control. Shows how often they are called cases."""
    explain: bool
    """Show each feature's contributions to the held-out scores."""
    panel_curve: bool
    """Show performance against the number of features, selected inside the folds."""
    cohort_curve: bool
    """Show performance against the number of training cohorts."""
    permutations: int
    """Shuffle the labels this many times for a p-value. Each shuffle costs an evaluation."""


class EvaluateOptions(ValidationOptions, ClinicalOptions, ScrutinyOptions, total=False):
    """All options of ``evaluate``."""


class PredictOptions(ReadOptions, total=False):
    """All options of ``predict``."""

    cohort: str | None
    """Metadata column that names each sample's study, for a model with batch correction."""
    prevalence: float | None
    """The share of cases in your population, such as 0.01. Adds the column risk."""
    explain: bool
    """Split each score among the features. Writes the contributions and a page for each sample to
    a folder beside --out: scores.tsv gives scores_explained."""
    by: str | None
    """Metadata column, such as a diagnosis. Says how often each of its groups is called a case."""
    adapt: bool
    """Let the model's batch correction learn each new cohort's effects from its samples."""
    where: list[str] | str | None
    """Score only the samples that meet a condition. Repeatable."""
    threads: int | None
    """Threads to use (default: all cores)."""
    force: bool
    """Replace the file at --out."""
