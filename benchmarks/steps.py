"""Learners against scikit-learn's with the same settings, and batch correction against R.

Every fit runs on one thread, as it does inside a search. XGBoost's peer, `XGBClassifier`, is the
same engine, and k nearest neighbours rest on the same matrix product as scikit-learn's, so neither
can be far ahead. On few features, the lasso's time is mostly the fixed cost of a call.
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from benchmarks.harness import DATA, compared, print_table, r_seconds, seconds
from crossbiome.execution.threads import limit_threads
from crossbiome.models.boosting import BoostedClassifier
from crossbiome.models.knn import KnnClassifier
from crossbiome.models.lasso import LassoClassifier
from crossbiome.models.mlp import MlpClassifier
from crossbiome.models.svm import SvmClassifier
from crossbiome.preprocess.batch import ComBat, RemoveBatchEffect
from crossbiome.preprocess.normalisers import LogStd

PAIRS = {
    "lasso, C = 1": (
        LassoClassifier(1.0),
        LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
    ),
    "mlp": (MlpClassifier(), MLPClassifier(32, random_state=0)),
    "svm": (SvmClassifier(), CalibratedClassifierCV(SVC(), ensemble=False)),
    "knn, 32 neighbours": (KnnClassifier(32), KNeighborsClassifier(32)),
    "xgboost": (BoostedClassifier(), XGBClassifier(**BoostedClassifier().get_params(), n_jobs=1)),
}


def read(folder, name):
    table = pd.read_csv(DATA / folder / name, sep="\t", index_col=0)
    sheet = pd.read_csv(DATA / folder / "metadata.tsv", sep="\t", index_col=0)
    return table, sheet.loc[table.index]


def folds(X, y, cohort, width):
    """Each cohort held out, on log.std of the ``width`` features that differ most in training."""
    for name in np.unique(cohort):
        test = cohort == name
        values = LogStd().fit(X[~test]).transform(X)
        strength = np.abs((y[~test] - y[~test].mean()) @ values[~test])
        values = values.take(np.argsort(-strength)[:width], axis=1)
        yield values[~test], y[~test], cohort[~test], values[test], y[test]


def lodo(model, parts, by_cohort=False):
    """Mean seconds to fit and score a fold, and the mean AUC."""
    elapsed, areas = [], []
    for X, y, cohort, new, truth in [parts[0], *parts]:  # the first run compiles
        start = time.perf_counter()
        fitted = clone(model).fit(X, y, **({"cohort": cohort} if by_cohort else {}))
        scores = fitted.predict_proba(new)[:, 1]
        elapsed.append(time.perf_counter() - start)
        areas.append(roc_auc_score(truth, scores))
    return np.mean(elapsed[1:]), np.mean(areas[1:])


def learner_rows(parts):
    for name, (ours, peer) in PAIRS.items():
        (own_time, own_auc), (peer_time, peer_auc) = lodo(ours, parts), lodo(peer, parts)
        areas = {"AUC": own_auc, "peer's AUC": peer_auc}
        yield (
            {"learner": name, "features": parts[0][0].shape[1]}
            | compared(own_time, peer_time)
            | areas
        )


def chosen_penalty_row(parts):
    X, y, cohort, _, _ = parts[0]
    ours = seconds(lambda: LassoClassifier().fit(X, y, cohort=cohort))
    peer = r_seconds(
        "cv.glmnet(x, y[[1]], family='binomial', nfolds=5, nlambda=24, standardize=FALSE)",
        "library(glmnet); x <- as.matrix(x)", x=X, y=y,
    )  # fmt: skip
    return (
        {"features": X.shape[1]}
        | compared(ours, peer)
        | {"AUC": lodo(LassoClassifier(), parts, by_cohort=True)[1]}
    )


def correction_rows(name, table, cohort):
    values = np.ascontiguousarray(table, dtype=float)
    for step, call in (
        (ComBat(), "sva::ComBat"),
        (RemoveBatchEffect(), "limma::removeBatchEffect"),
    ):
        ours = seconds(lambda step=step: step.fit_transform(values, cohort=cohort))
        peer = r_seconds(f"{call}(x, sheet[[1]])", "x <- t(x)", x=values, sheet=cohort)
        yield {"table": name, "peer": call} | compared(ours, peer)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    table, sheet = read("crc", "abundance.tsv.gz")
    used = sheet["diagnosis"].isin(["CRC", "control"]).to_numpy()
    y, cohort = (sheet["diagnosis"] == "CRC").to_numpy(int), sheet["study"].to_numpy(str)
    rows = []
    for width in (20, 150, None):
        parts = list(folds(table.to_numpy()[used] / 100, y[used], cohort[used], width))
        rows += learner_rows(parts)
    print_table("Learners on the CRC cohorts: fit and score one held-out cohort", rows)
    print_table("The lasso choosing its penalty, against cv.glmnet", [chosen_penalty_row(parts)])

    expression, arrays = read("ovarian/wide", "expression.tsv.gz")
    rows = [
        *correction_rows("CRC fractions", table / 100, cohort),
        *correction_rows("CRC, 30 a cohort", *_first(table / 100, sheet, 30)),
        *correction_rows("ovarian expression", expression, arrays["study"].to_numpy(str)),
    ]
    print_table("Batch correction", rows)


def _first(table, sheet, count):
    kept = sheet.groupby("study").head(count)
    return table.loc[kept.index], kept["study"].to_numpy(str)


if __name__ == "__main__":
    with limit_threads(1), threadpool_limits(1):
        main()
