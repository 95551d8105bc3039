"""The forest against ranger and scikit-learn: speed, accuracy, memory, and starting up."""

import os
import subprocess
import sys
import tempfile

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score

from benchmarks.harness import DATA, THREADS, print_table, r_seconds, seconds
from crossbiome.commands.loading import load_study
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
import resource, time, numpy as np, pandas as pd, crossbiome
from crossbiome.models import ForestClassifier
random, X = np.random.default_rng(0), np.zeros((20_000, 5_000))
prevalence = random.beta(0.3, 2.7, 5_000)
for row in X:
    present = np.flatnonzero(random.random(5_000) < prevalence)
    row[present] = np.ceil(random.lognormal(3, 2, len(present)))
y = np.log1p(X[:, :50]).sum(axis=1) + random.normal(0, 3, len(X))
y = (y > np.median(y)).astype(int)
ids, names = [f"s{{i}}" for i in range(20_000)], [f"f{{i}}" for i in range(5_000)]
table = pd.DataFrame(X, ids, names, copy=False) if "{how}" == "train" else None
start = time.perf_counter()
if table is None:
    ForestClassifier(n_jobs={threads}).fit(X, y)
else:
    del X
    crossbiome.train(table, pd.DataFrame(dict(y=y), table.index), outcome="y", model="forest")
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def study_of(name):
    file, options = TABLES[name]
    study = load_study(DATA / file, (DATA / file).parent / "metadata.tsv", options)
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

    own, scikit = seconds(lambda: run(ours), 7), seconds(lambda: run(theirs), 2)
    ranger = r_seconds(
        f"predict(ranger(x=x, y=y, num.trees={TREES}, num.threads={THREADS}, min.node.size=1, "
        f"oob.error=FALSE), z, num.threads={THREADS})",
        f"library(ranger); x <- as.matrix(x); z <- as.matrix(z); y <- {'factor' * binary}(y[, 1])",
        x=X[~test], y=y[~test], z=X[test],
    )  # fmt: skip
    shape = {"table": name, "size": f"{X.shape[0]:,} x {X.shape[1]:,}"}
    times = {"crossbiome": own, "ranger": ranger, "scikit-learn": scikit}
    return shape | times | {"times faster": min(ranger, scikit) / own}


def accuracy_row(name, seeds=3):
    X, y, cohort = study_of(name)

    def lodo(kind, seed):
        forest = kind(TREES, n_jobs=THREADS, random_state=seed)
        areas = []
        for test in (cohort == own for own in np.unique(cohort)):
            scores = forest.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
            areas.append(roc_auc_score(y[test], scores))
        return np.mean(areas)

    kinds = {"crossbiome": ForestClassifier, "scikit-learn": RandomForestClassifier}
    areas = {label: [lodo(kind, seed) for seed in range(seeds)] for label, kind in kinds.items()}
    return {"table": name} | {
        k: f"{np.mean(a):.3f} ({min(a):.3f} to {max(a):.3f})" for k, a in areas.items()
    }


def large_row(how):
    code = LARGE.format(how=how, threads=THREADS)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    elapsed, peak = map(float, done.stdout.split())
    return {"call": how, "seconds": elapsed, "peak GiB, with the 0.75 GiB table": peak}


def start_rows():
    def command(*arguments, cache=None):
        environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
        line = [sys.executable, "-m", "crossbiome", *map(str, arguments)]
        subprocess.run(line, env=environment, check=True, capture_output=True)

    yield {"command": "--help", "seconds": seconds(lambda: command("--help"))}
    with tempfile.TemporaryDirectory() as folder:
        job = [
            "evaluate",
            DATA / "crc/abundance.tsv.gz",
            DATA / "crc/metadata.tsv",
            "--model",
            "forest",
        ]
        job += [f"--{name}={value}" for name, value in CRC.items()]
        job += ["--threads", THREADS, "--out", f"{folder}/out", "--force"]
        for label, more in {
            "evaluate crc, LODO, first run (compiles)": [],
            "evaluate crc, LODO": [],
            "evaluate crc, --scheme lodo,cv,cross": ["--scheme", "lodo,cv,cross"],
        }.items():
            elapsed = seconds(lambda more=more: command(*job, *more, cache=f"{folder}/numba"), 1)
            yield {"command": label, "seconds": elapsed}


def main():
    title = f"Seconds to fit {TREES:,} trees and predict an eighth, on {THREADS} threads"
    print_table(title, [speed_row(name) for name in TABLES])
    rows = [accuracy_row(name) for name in ("crc", "crc-giliberti")]
    print_table("Mean LODO AUC on the same folds (range of three seeds)", rows)
    print_table("20,000 x 5,000, 90% zeros", [large_row(how) for how in ("fit", "train")])
    print_table("Whole commands, with their report", list(start_rows()))


if __name__ == "__main__":
    main()
