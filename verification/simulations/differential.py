"""False discovery rate and power of each method of `differential`, on real tables.

Whole subjects' labels are shuffled within cohorts. The default method must keep its false
discovery rate within two standard errors of 5%, or below: pooled and by cohort with no effects,
and pooled with effects planted in 10% of the features or with cases sequenced less deeply. The
other methods are only measured.

    python -m verification.simulations.differential [METHOD ...]
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, print_table
from crossbiome.cohorts.depth import correct_depth
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.differential.contrasts import define_contrasts
from crossbiome.commands.differential.inputs import evened, prepare
from crossbiome.commands.differential.methods import METHODS
from crossbiome.commands.differential.options import DifferentialOptions
from crossbiome.commands.differential.scan import FeatureScan, split_contrast
from crossbiome.data.units import Units, dense
from crossbiome.execution.threads import limit_threads
from crossbiome.stats.multiple import adjust_p

NOMINAL, FOLD = 0.05, 3
DEFAULT = "two-part"
KINDS = ("half raised", "all raised", "prevalence")
# With no effects, and with each kind of change. DESeq2 is slow, and runs only when it is named.
ROUNDS = {DEFAULT: (500, 50), "deseq2": (2, 2)}
OTHER_ROUNDS = (40, 15)
TABLES = {"crc": {"case": "CRC", "control": "control"}, "ibd-16s": {}}
# Dense features that move together. Only the default method is measured on them.
DEFAULT_ONLY = {"crc-pathways": TABLES["crc"]}


def load(name):
    """The study as counts, without the cohorts that have one class."""
    options = {"outcome": "diagnosis", "cohort": "study", "subject": "subject_id"}
    options |= (TABLES | DEFAULT_ONLY)[name]
    study = load_study(
        DifferentialOptions(
            DATA / name / "abundance.tsv.gz", DATA / name / "metadata.tsv", **options
        )
    )
    dataset = study.dataset
    if dataset.units is not Units.COUNTS:
        reads = pd.to_numeric(dataset.metadata["number_reads"])
        dataset = replace(dataset, depth=reads.fillna(reads.median()).to_numpy(dtype=float))
    counts = dense(dataset.counts("the simulation"))
    study = replace(study, dataset=replace(dataset, values=counts, units=Units.COUNTS))
    both = pd.Series(study.y).groupby(study.cohort).transform("nunique") == 2
    return study.take(np.flatnonzero(both))


def shuffled(study, rng):
    y = study.y.copy()
    for name in study.cohorts:
        rows = np.flatnonzero(study.cohort == name)
        _, first, codes = np.unique(study.subject[rows], return_index=True, return_inverse=True)
        y[rows] = rng.permutation(y[rows][first])[codes]
    return replace(study, y=y)


def planted(study, rng, kind):
    """The features present in over a tenth of the samples, 10% of them changed `FOLD` times.

    The group that is to have less loses reads, or whole occurrences if the ``kind`` is prevalence.
    So the totals, and with them all other shares, change too.
    """
    common = (study.dataset.values > 0).mean(axis=0) > 0.1
    counts = study.dataset.values[:, common]
    chosen = rng.choice(common.sum(), round(0.1 * common.sum()), replace=False)
    raised = np.arange(len(chosen)) < len(chosen) / (1 if kind == "all raised" else 2)
    kept_share = np.where(study.y[:, None] == raised, 1, 1 / FOLD)
    if kind == "prevalence":
        counts[:, chosen] *= rng.random(kept_share.shape) < np.sqrt(kept_share)
    else:
        counts[:, chosen] = rng.binomial(counts[:, chosen].astype(int), kept_share)
    dataset = replace(study.dataset, values=counts, taxonomy=study.dataset.taxonomy[common])
    return replace(study, dataset=dataset), np.isin(np.arange(common.sum()), chosen)


def shallower(study, rng):
    """No effects, but cases are sequenced to a third of the depth."""
    counts = study.dataset.values.copy()
    counts[study.y == 1] = rng.binomial(counts[study.y == 1].astype(int), 1 / FOLD)
    return replace(study, dataset=replace(study.dataset, values=counts))


def discoveries(study, method):
    """For ``pooled`` and each cohort, which features have a q-value below the nominal rate."""
    dataset = study.dataset
    if dataset.depth is not None and METHODS[method].needs != "counts":  # back to what users have
        dataset = replace(dataset, values=dataset.relative(), units=Units.FRACTIONS, depth=None)
    (contrast,), _ = define_contrasts(study, study.outcome, None, [])
    study, options, chosen = replace(study, dataset=dataset), DifferentialOptions(), METHODS[method]
    depth = correct_depth(study, contrast.cohort_designs(study), options.seed)
    given = evened(prepare(dataset, method, chosen, options, None), depth, options)
    cohorts = split_contrast(study, contrast, chosen, options.seed)
    rows = chosen.rows(FeatureScan(study, given, cohorts, options, leave_one_out=False))
    return {
        name: chosen.significant(frame.assign(q=adjust_p(frame["p"])), NOMINAL).to_numpy()
        for name, frame in rows.items()
    }


def measure(study, method):
    """The false discovery proportions and the powers, with each round's value."""
    null_rounds, rounds = ROUNDS.get(method, OTHER_ROUNDS)
    errors, powers, by_cohort = defaultdict(list), defaultdict(list), []
    for seed in range(null_rounds):
        found = discoveries(shuffled(study, np.random.default_rng([0, seed])), method)
        errors["no effects"].append(found.pop("pooled").any())
        by_cohort.append([mask.any() for mask in found.values()])
    errors["no effects, by cohort"] = np.mean(by_cohort, axis=1)
    for kind, seed in product(KINDS, range(rounds)):
        rng = np.random.default_rng([1, seed])
        changed, truth = planted(shuffled(study, rng), rng, kind)
        found = discoveries(changed, method)["pooled"]
        errors[kind].append((found & ~truth).sum() / max(found.sum(), 1))
        powers[kind].append(found[truth].mean())
    if study.dataset.depth is None:
        for seed in range(rounds):
            rng = np.random.default_rng([2, seed])
            found = discoveries(shallower(shuffled(study, rng), rng), method)
            errors["unequal depth"].append(found["pooled"].any())
    return errors, powers


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def main(methods):
    missed = []
    for name in TABLES | (DEFAULT_ONLY if DEFAULT in methods else {}):
        study, rows = load(name), []
        for method in methods if name in TABLES else [DEFAULT]:
            errors, powers = measure(study, method)
            row = {"method": method, "rounds": "{}, {}".format(*ROUNDS.get(method, OTHER_ROUNDS))}
            for label, values in errors.items():
                row[f"FDR: {label}"] = f"{np.mean(values):.3f} ± {standard_error(values):.3f}"
                if method == DEFAULT and np.mean(values) > NOMINAL + 2 * standard_error(values):
                    missed.append(f"{name}, {label}")
            rows.append(row | {f"power: {k}": f"{np.mean(v):.2f}" for k, v in powers.items()})
        print_table(name, rows)
    if missed:
        sys.exit(f"The default method missed: {'; '.join(missed)}")


if __name__ == "__main__":
    with limit_threads(1):
        main(sys.argv[1:] or [name for name in METHODS if name != "deseq2"])
