"""The forest against ranger and scikit-learn, with as many trees and as many features a split.

The ratio is to the faster peer. The tables hold species, except for mOTUs, which have fewer zeros,
and tuberculosis, which is dense expression. Accuracy is compared on the same folds, with one seed;
Giliberti et al. published 0.773 for their cohorts.
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score

from benchmarks.harness import DATA, THREADS, print_table, python_cost, r_seconds, seconds
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands.inspect.options import InspectOptions
from crossbiome.data.units import dense
from crossbiome.models import ForestClassifier, ForestRegressor

TREES = 1000
CRC = {"outcome": "diagnosis", "case": "CRC", "control": "control", "cohort": "study"}
TABLES = {
    "crc": ("crc/abundance.tsv.gz", CRC),
    "crc-giliberti": ("crc-giliberti/abundance.tsv.gz", CRC),
    "crc-motus": ("crc-motus/abundance.tsv.gz", CRC),
    "Crohn's disease": ("multi-disease/CD/abundance.tsv.gz", {"outcome": "diagnosis"}),
    "tb (dense)": ("tb/expression_log2.tsv.gz", {"outcome": "active_tb"}),
    "one small cohort": ("crc/abundance.tsv.gz", CRC | {"where": "study=ThomasAM_2018b"}),
    "BMI (regression)": ("bmi-t2d/abundance.tsv.gz", {"outcome": "bmi"}),
}
LARGE = """
import numpy as np
from crossbiome.models import ForestClassifier
random, X = np.random.default_rng(0), np.zeros((20_000, 5_000))
prevalence = random.beta(0.3, 2.7, 5_000)
for row in X:
    present = np.flatnonzero(random.random(5_000) < prevalence)
    row[present] = np.ceil(random.lognormal(3, 2, len(present)))
y = np.log1p(X[:, :50]).sum(axis=1) + random.normal(0, 3, len(X))
y = (y > np.median(y)).astype(int)
"""


def study_of(name):
    file, options = TABLES[name]
    study = load_study(
        InspectOptions(DATA / file, (DATA / file).parent / "metadata.tsv", **options)
    )
    return dense(study.dataset.relative()), study.y, study.cohort


def speed_row(name):
    X, y, _ = study_of(name)
    test = np.arange(len(y)) % 8 == 0
    settings = {"n_estimators": TREES, "n_jobs": THREADS, "max_features": "sqrt"}
    binary = len(set(y)) == 2
    kinds = (ForestClassifier, RandomForestClassifier)
    ours, theirs = kinds if binary else (ForestRegressor, RandomForestRegressor)

    def run(kind):
        kind(**settings).fit(X[~test], y[~test]).predict(X[test])

    own, scikit = seconds(lambda: run(ours), 7), seconds(lambda: run(theirs), 1)
    ranger = r_seconds(
        f"predict(ranger(x=x, y=y, num.trees={TREES}, num.threads={THREADS}, min.node.size=1, "
        f"oob.error=FALSE), z, num.threads={THREADS})",
        f"library(ranger); x <- as.matrix(x); z <- as.matrix(z); y <- {'factor' * binary}(y[, 1])",
        repeats=2, x=X[~test], y=y[~test], z=X[test],
    )  # fmt: skip
    shape = {"table": name, "size": f"{X.shape[0]:,} x {X.shape[1]:,}"}
    times = {"crossbiome (s)": own, "ranger (s)": ranger, "scikit-learn (s)": scikit}
    return shape | times | {"ratio": min(ranger, scikit) / own}


def accuracy_row(name):
    X, y, cohort = study_of(name)

    def lodo(kind):
        forest = kind(TREES, n_jobs=THREADS, random_state=0)
        areas = []
        for test in (cohort == own for own in np.unique(cohort)):
            scores = forest.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
            areas.append(roc_auc_score(y[test], scores))
        return np.mean(areas)

    kinds = {"crossbiome": ForestClassifier, "scikit-learn": RandomForestClassifier}
    return {"table": name} | {label: f"{lodo(kind):.3f}" for label, kind in kinds.items()}


def large_row():
    elapsed, peak = python_cost(f"ForestClassifier(n_jobs={THREADS}).fit(X, y)", LARGE)
    return {"size": "20,000 x 5,000", "time (s)": elapsed, "peak, with the table (GB)": peak}


def main():
    title = f"Fitting {TREES:,} trees and predicting an eighth of the samples"
    print_table(title, [speed_row(name) for name in TABLES])
    rows = [accuracy_row(name) for name in ("crc", "crc-giliberti")]
    print_table("Mean LODO AUC", rows)
    print_table("Fitting a large table with 90% zeros", [large_row()])


if __name__ == "__main__":
    main()
