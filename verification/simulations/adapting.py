"""What `predict --adapt` does when the new cohort's share of cases is not that of training.

A lasso is trained after ComBat on three cohorts of half cases. The new cohort has its own batch
effects. At the training share, adapting must bring the mean score within 0.03 of that share and
must not lower the AUC. The other rows have no threshold: they show the price of the assumption.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from crossbiome.models.lasso import LassoClassifier
from crossbiome.preprocess.batch import ComBat

RUNS, FEATURES, SIZE = 100, 100, 100
EFFECT = np.where(np.arange(FEATURES) < 10, 0.6, 0.0)
SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
LARGEST_ERROR = 0.03


def draw_cohort(share, rng):
    case = np.arange(SIZE) < round(share * SIZE)
    values = rng.normal(size=(SIZE, FEATURES)) + np.outer(case, EFFECT)
    return values * rng.uniform(0.7, 1.4, FEATURES) + rng.normal(0, 0.5, FEATURES), case


def one_run(rng):
    X, y = map(np.concatenate, zip(*(draw_cohort(0.5, rng) for _ in range(3)), strict=True))
    cohort = np.repeat(["a", "b", "c"], SIZE)
    step = ComBat(unseen="adapt").fit(X, cohort=cohort)
    model = LassoClassifier().fit(step.transform(X, cohort), y, cohort)
    for share in SHARES:
        new, case = draw_cohort(share, rng)
        for adapted, values in (("no", new), ("yes", step.adapt(new).transform(new))):
            score = model.predict_proba(values)[:, 1]
            yield {
                "share of cases": share, "adapted": adapted, "AUC": roc_auc_score(case, score),
                "mean score": score.mean(), "sensitivity": (score[case] > 0.5).mean(),
                "specificity": (score[~case] <= 0.5).mean(),
            }  # fmt: skip


def main():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(row for _ in range(RUNS) for row in one_run(rng))
    means = runs.groupby(["share of cases", "adapted"]).mean()
    print_table("Adapting to a new cohort", means.reset_index().to_dict("records"))
    kept, adapted = means.loc[0.5, "no"], means.loc[0.5, "yes"]
    return abs(adapted["mean score"] - 0.5) > LARGEST_ERROR or adapted["AUC"] < kept["AUC"]


if __name__ == "__main__":
    sys.exit(int(main()))
