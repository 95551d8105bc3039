"""The settings of `differential`, and the values that they give each method."""

from dataclasses import dataclass, replace

import numpy as np

from crossbiome.analysis.depth import thinned
from crossbiome.analysis.differential.methods import METHODS
from crossbiome.analysis.differential.pooling import Pooling
from crossbiome.analysis.differential.scan import Job
from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, listing
from crossbiome.data.units import dense, scale_rows
from crossbiome.stats.differential.maaslin2 import shares
from crossbiome.stats.size_factors import css_factors, tmm_factors

NORMALISATIONS = ("tss", "tmm", "css")


@dataclass(frozen=True)
class Settings:
    """Checked and spelt canonically; `crossbiome.differential` describes each."""

    methods: tuple[str, ...]
    normalise: str | None = None
    transform: str | None = None
    min_prevalence: float | None = None
    fdr: float = 0.05
    estimator: str = "reml"
    interval: str = "wald"
    seed: int = 0


def default_method(dataset: Dataset) -> str:
    """Unbounded values have no absence to test."""
    return "two-part" if dataset.units.is_abundance else "wilcoxon"


def size_factors(dataset: Dataset, normalise: str | None) -> np.ndarray | None:
    """What each sample's counts are divided by, on the scale of its total. None: its total."""
    if normalise is None or normalise == "tss":
        return None
    counts = dense(dataset.counts(f"--normalise {normalise}"))
    totals = counts.sum(axis=1)
    if not totals.all():
        raise InputError(
            f"At this --depth, {listing(dataset.samples[totals == 0])} would have no reads."
        )
    if normalise == "tmm":
        return totals * tmm_factors(counts)
    factors = css_factors(counts)
    return factors * np.exp(np.log(totals / factors).mean())


def prepare(dataset: Dataset, name: str, settings: Settings, sizes: np.ndarray | None) -> Job:
    """Normalise and filter for one method."""
    method = METHODS[name]
    scale = "none" if method.scale is None else settings.transform or method.scale
    if not dataset.units.is_abundance and (method.needs != "numbers" or scale != "none"):
        subject = name if method.needs != "numbers" else f"--transform {scale}"
        raise InputError(
            f"{subject} needs abundances, but the table holds unbounded values. Use wilcoxon or "
            "ttest on them as they are, or say what they are with --units."
        )
    if method.needs == "counts":
        values = dataset.counts(name)
        if settings.normalise == "tss":
            sizes = np.maximum(values.sum(axis=1), 1)
    elif sizes is None or method.normalises_itself:
        values = dataset.relative()
    else:
        values = scale_rows(dataset.counts(name), 1 / sizes)

    if settings.min_prevalence is None and method.own_filter is not None:
        kept = method.own_filter(values)
    else:
        kept = (values != 0).sum(axis=0) / values.shape[0] >= (settings.min_prevalence or 0)
    if not kept.any():
        raise InputError(f"No feature is common enough for {name}. Give a lower --min-prevalence.")
    values = values if kept.all() else values[:, kept]
    if name == "lefse" or (name == "maaslin2" and sizes is None):
        values = shares(values)
    pooling = Pooling(
        settings.estimator, settings.interval, blocked=name == "wilcoxon-blocked",
        noisy_errors=name == "two-part",
    )  # fmt: skip
    return Job(name, values, kept, sizes, scale, pooling, settings.seed)


def evened(job: Job, dataset: Dataset, kept_reads: np.ndarray, settings: Settings) -> Job:
    """The job on thinned counts, if its method asks for that and the depths call for it."""
    if not METHODS[job.method].evens_depth or kept_reads.min() == 1:
        return job
    sizes = None if job.sizes is None else job.sizes * kept_reads
    dataset = thinned(dataset, kept_reads, settings.seed)
    values = prepare(dataset, job.method, replace(settings, min_prevalence=0), sizes).values
    return replace(job, values=values[:, job.kept], sizes=sizes)
