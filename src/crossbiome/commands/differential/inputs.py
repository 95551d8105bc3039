"""The values that each method of `differential` is given."""

from dataclasses import replace

import numpy as np

from crossbiome.cohorts.depth import thinned
from crossbiome.cohorts.pooling import Pooling
from crossbiome.commands.differential.methods import METHODS
from crossbiome.commands.differential.options import DifferentialOptions, MethodName
from crossbiome.commands.differential.scan import Job
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import Units, dense
from crossbiome.errors import InputError, listing
from crossbiome.stats.differential.maaslin2 import shares
from crossbiome.stats.missing import prevalence
from crossbiome.stats.size_factors import css_factors, tmm_factors


def default_method(dataset: Dataset) -> MethodName:
    """Unbounded values have no absence to test."""
    return "wilcoxon" if dataset.units is Units.UNBOUNDED else "two-part"


def require_suitable(units: Units, options: DifferentialOptions) -> None:
    """Refuse the methods and options that would take other values for abundances."""
    if units.is_abundance:
        return
    needs, scales, held = ["numbers"], [None, "none"], "unbounded values"
    if units is Units.CONCENTRATIONS:
        needs, scales, held = ["numbers", "absences"], [None, "none", "log"], "concentrations"
    able = [name for name, method in METHODS.items() if method.needs in needs]
    unfit = [name for name in options.method if name not in able]
    remedy = f"Choose from {listing(able)}" if unfit else "Leave it out"
    if options.transform not in scales:
        unfit.append(f"--transform {options.transform}")
    if options.normalise is not None:
        unfit.append(f"--normalise {options.normalise}")
    if unfit:
        raise InputError(
            f"{unfit[0]} needs abundances, but the table holds {held}. {remedy}, or say what the "
            "values are with --units."
        )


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


def prepare(
    dataset: Dataset, name: str, options: DifferentialOptions, sizes: np.ndarray | None
) -> Job:
    """Normalise and filter for one method."""
    method = METHODS[name]
    scale = "none" if method.scale is None else options.transform or method.scale
    factors, closes = None, name == "lefse" or (name == "maaslin2" and sizes is None)
    if method.needs == "counts":
        values = dataset.counts(name)
        if options.normalise == "tss":
            sizes = np.maximum(values.sum(axis=1), 1)
    elif not dataset.units.is_abundance:
        values, closes = dataset.values, False
    elif closes:
        values = dataset.relative()
    elif sizes is None or method.normalises_itself:
        values, factors = dataset.values, dataset.share_factors()
    else:
        values, factors = dataset.counts(name), 1 / sizes

    if options.min_prevalence is None and method.own_filter is not None:
        kept = method.own_filter(values)
    else:
        kept = prevalence(values) >= (options.min_prevalence or 0)
    if not kept.any():
        raise InputError(f"No feature is common enough for {name}. Give a lower --min-prevalence.")
    values = values if kept.all() else values[:, kept]
    if closes:
        values = shares(values)
    pooling = Pooling(
        options.estimator,
        options.interval,
        blocked=name == "wilcoxon-blocked",
        noisy_errors=name == "two-part",
    )
    return Job(name, values, factors, kept, sizes, scale, pooling, options.seed)


def evened(job: Job, dataset: Dataset, kept_reads: np.ndarray, options: DifferentialOptions) -> Job:
    """The job on thinned counts, if its method asks for that and the depths call for it."""
    if not METHODS[job.method].evens_depth or kept_reads.min() == 1:
        return job
    sizes = None if job.sizes is None else job.sizes * kept_reads
    dataset = thinned(dataset, kept_reads, options.seed)
    fewer = prepare(dataset, job.method, replace(options, min_prevalence=0), sizes)
    values = fewer.values if job.kept.all() else fewer.values[:, job.kept]
    return replace(job, values=values, factors=fewer.factors, sizes=sizes)
