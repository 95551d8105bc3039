"""Error rates of `diversity` and `correlate` where there is nothing to find.

Whole subjects are shuffled within cohorts. Every rate must lie within two standard errors of 5%,
or below. Rates marked as contrasts show what the defaults guard against, and are only measured.

    python -m verification.simulations.ecology [labels | tables | sampling ...]
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, print_table
from crossbiome.cohorts.communities import alpha_indices, sample_distances
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.correlate.tables import testable_features
from crossbiome.commands.diversity.effects import outcome_effects
from crossbiome.commands.diversity.model import define_model
from crossbiome.commands.diversity.options import DiversityOptions
from crossbiome.commands.diversity.words import headline_effects
from crossbiome.execution.threads import limit_threads
from crossbiome.stats.correlation import spearman
from crossbiome.stats.ecology.coupling import distance_correlation, rv_test
from crossbiome.stats.ecology.dispersion import dispersion_test
from crossbiome.stats.ecology.distances import distance_matrix
from crossbiome.stats.ecology.mirkat import mirkat
from crossbiome.stats.ecology.permanova import permanova
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import t_test
from tests.cohorts import pool_correlations

NOMINAL, ROUNDS = 0.05, 500
LIMIT = NOMINAL + 2 * np.sqrt(NOMINAL * (1 - NOMINAL) / ROUNDS)
# 5% is a p-value that this many permutations can give, so fewer would only cost power.
PERMUTATIONS = 39
TABLES = {"crc": {"case": "CRC", "control": "control"}, "ibd-16s": {}}
CONTRAST = "contrast: "


def load(name):
    """The study without the cohorts that have one class."""
    options = {"outcome": "diagnosis", "cohort": "study", "subject": "subject_id"} | TABLES[name]
    study = load_study(
        DiversityOptions(DATA / name / "abundance.tsv.gz", DATA / name / "metadata.tsv", **options)
    )
    both = pd.Series(study.y).groupby(study.cohort).transform("nunique") == 2
    return study.take(np.flatnonzero(both))


def donors(study, rng):
    """For each sample, a sample of the subject in its cohort that its own subject is given."""
    rows = np.arange(len(study.y))
    for name in study.cohorts:
        members = np.flatnonzero(study.cohort == name)
        _, first, codes = np.unique(study.subject[members], return_index=True, return_inverse=True)
        rows[members] = rng.permutation(members[first])[codes]
    return rows


def labels(rng):
    """Shuffled diagnoses against the real communities."""
    for name in TABLES:
        study = load(name)
        distances = sample_distances(study.dataset, "bray-curtis")
        shannon = alpha_indices(study.dataset)[["shannon"]]
        cohorts = build_design(pd.DataFrame({"cohort": study.cohort})).matrix
        for seed in range(ROUNDS):
            null = replace(study, y=study.y[donors(study, rng)])
            model = define_model(null, "study", None)
            how = {"permutations": PERMUTATIONS, "seed": seed}
            outcome_test = partial(permanova, distances, model.terms, only=["diagnosis"], **how)
            test = outcome_test(cohort=null.cohort, subject=null.subject)
            yield name, "PERMANOVA", test["p"][0]
            test = dispersion_test(
                distances, null.y, cohort=null.cohort, subject=null.subject, **how
            )
            yield name, "dispersion", test.p
            effects = outcome_effects(shannon, null, model, DiversityOptions())
            yield name, "Shannon, pooled", headline_effects(effects)["p"].iloc[-1]
            if not study.has_repeats:  # with repeats, MiRKAT's permutations are PERMANOVA's
                yield (
                    name,
                    "MiRKAT",
                    mirkat(distances, null.y, cohorts, cohort=null.cohort, **how).p,
                )
            elif seed < 50:
                test = outcome_test(cohort=null.cohort)
                yield name, f"{CONTRAST}PERMANOVA that ignores subjects", test["p"][0]


def tables(rng):
    """The 30 rarest testable features against themselves, in shuffled subjects.

    With no true link, the false discovery rate is the chance that any q-value is significant.
    """
    for name in TABLES:
        study = load(name)
        features = testable_features(study.dataset, "first", 0.1)[0]
        x = features[(features > 0).sum().nsmallest(30).index].to_numpy()
        cohorts = [np.flatnonzero(study.cohort == cohort) for cohort in study.cohorts]
        smallest = np.argmin([len(set(study.subject[rows])) for rows in cohorts])
        firsts = np.unique(study.subject, return_index=True)[1]
        roots = np.sqrt(x[firsts])
        apart = distance_matrix(x[firsts])
        for seed in range(ROUNDS):
            moved = donors(study, rng)
            found = [spearman(x[rows], x[moved[rows]], study.subject[rows]) for rows in cohorts]
            yield name, "Spearman FDR, pooled", least_q(pool_correlations(found)["p"])
            small = found[smallest]
            yield name, "Spearman FDR, smallest cohort", least_q(small.p)
            plain = t_test(small.rho, np.sqrt((1 - small.rho**2) / (small.n - 2)), small.n - 2)
            yield name, f"{CONTRAST}the same with the usual t-test", least_q(plain)
            order = np.searchsorted(study.subject[firsts], study.subject[moved[firsts]])
            how = {"cohort": study.cohort[firsts], "permutations": PERMUTATIONS, "seed": seed}
            test = distance_correlation(apart, apart[np.ix_(order, order)], **how)
            yield name, "distance correlation", test.p
            yield name, "RV", rv_test(roots, roots[order], **how).p


def least_q(p):
    return np.fmin.reduce(adjust_p(p), axis=None)


def sampling(rng):
    """Groups that differ only in how often their subjects were sampled. No shuffle shows this."""
    for few, many in ((10, 40), (40, 10)):
        subject = np.repeat(np.arange(few + many), [1] * few + [6] * many)
        terms = pd.DataFrame({"group": subject < few})
        name = f"{few} subjects sampled once, {many} six times"
        for seed in range(ROUNDS):
            values = rng.normal(size=(few + many, 30))[subject] + rng.normal(
                size=(len(subject), 30)
            )
            distances = distance_matrix(values / np.sqrt(np.arange(1, 31)), "euclidean")
            how = {"subject": subject, "permutations": PERMUTATIONS, "seed": seed}
            yield name, "PERMANOVA", permanova(distances, terms, **how)["p"][0]
            yield name, "dispersion", dispersion_test(distances, subject < few, **how).p


def main():
    parts = {"labels": labels, "tables": tables, "sampling": sampling}
    rejected = defaultdict(list)
    with limit_threads(1):
        for part in sys.argv[1:] or parts:
            for data, test, p in parts[part](np.random.default_rng(0)):
                rejected[data, test].append(p <= NOMINAL)
    rows = [
        {"data": data, "test": test, "rounds": len(hits), "rate": float(np.mean(hits))}
        for (data, test), hits in rejected.items()
    ]
    print_table(f"Rejections at {NOMINAL}; the limit is {LIMIT:.4f}", rows)
    sys.exit(any(row["rate"] > LIMIT and not row["test"].startswith(CONTRAST) for row in rows))


if __name__ == "__main__":
    main()
