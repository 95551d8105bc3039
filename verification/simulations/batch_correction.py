"""How often a t-test on a corrected table finds an effect that is not there.

Three cohorts of 60 differ in every feature's mean and spread, and no feature depends on the
label. Correction without the label must hold the 5% level. The other columns have no threshold:
they show what no correction, and protecting the label, do to it.
"""

import sys

import numpy as np
from scipy.stats import ttest_ind

from benchmarks.harness import print_table
from crossbiome.preprocess.batch import ComBat, MMUPHin, RemoveBatchEffect

RUNS, FEATURES, SIZE = 100, 200, 60
CASES = {"balanced": (30, 30, 30), "unbalanced": (10, 30, 50)}
# 5%, plus the 0.3 points that two degrees of freedom spent on cohorts add, plus 4 standard errors.
HIGHEST = 0.06


def false_positives(method, cases, protect):
    rng = np.random.default_rng(0)
    cohort = np.repeat(np.arange(3), SIZE)
    case = np.concatenate([np.arange(SIZE) < count for count in cases])
    found = []
    for _ in range(RUNS):
        logs = rng.normal(size=(len(case), FEATURES)) * rng.uniform(0.7, 1.4, (3, FEATURES))[cohort]
        logs += rng.normal(size=(3, FEATURES))[cohort]
        facts = {"cohort": cohort, "covariates": case if protect else None}
        if method is MMUPHin:
            logs = np.log(method().fit_transform(np.exp(logs), **facts))
            logs -= logs.mean(axis=1, keepdims=True)
        elif method is not None:
            logs = method().fit_transform(logs, **facts)
        found.append(ttest_ind(logs[case], logs[~case]).pvalue < 0.05)
    return float(np.mean(found))


def main():
    rows = [
        {
            "design": design,
            "method": method.__name__,
            "uncorrected": false_positives(None, cases, False),
            "corrected": false_positives(method, cases, False),
            "label protected": false_positives(method, cases, True),
        }
        for design, cases in CASES.items()
        for method in (RemoveBatchEffect, ComBat, MMUPHin)
    ]
    print_table("Share of null features with p < 0.05", rows)
    return any(row["corrected"] > HIGHEST for row in rows)


if __name__ == "__main__":
    sys.exit(main())
