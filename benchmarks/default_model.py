"""The default model against the merged 1,000-tree forest, leaving out one cohort at a time.

``--apart`` runs the three tasks that had no part in choosing the recipe.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from benchmarks.harness import DATA, THREADS, print_table
from crossbiome.data.study import define_study
from crossbiome.data.units import dense
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.models.default import DefaultClassifier
from crossbiome.models.forest import ForestClassifier
from crossbiome.validation.intervals import resample_weights
from crossbiome.validation.targets import BINARY_METRICS, binary_metrics

FEWEST_OF_A_CLASS = 8
DRAWS = 2000
AUC, BRIER = BINARY_METRICS.index("auc"), BINARY_METRICS.index("brier")


class Task(NamedTuple):
    folder: str
    case: str
    control: str = "control"
    where: str | None = None
    table: str = "abundance.tsv.gz"
    sheet: str = "metadata.tsv"
    taxonomy: str | None = None
    first_samples: bool = False
    outcome: str = "diagnosis"


SHAPING = {
    "CRC": Task("crc", "CRC"),
    "adenoma": Task("crc", "adenoma"),
    "CRC, Giliberti": Task("crc-giliberti", "CRC"),
    "CRC, mOTUs": Task("crc-motus", "CRC", taxonomy="taxonomy.tsv"),
    "CRC, 16S stool": Task("crc-16s", "CRC", where="sample_type=stool"),
    "IBD, 16S": Task("ibd-16s", "IBD", first_samples=True),
    "Crohn's disease": Task("multi-disease/CD", "Case", "Control"),
    "type 2 diabetes": Task("multi-disease/T2D", "Case", "Control"),
}
APART = {
    "C. difficile, 16S": Task("multi-disease/CDI", "Case", "Control"),
    "type 2 diabetes, 16S": Task(
        "multi-disease/T2D", "Case", "Control", None, "16s_abundance.tsv.gz", "16s_metadata.tsv"
    ),
    "tuberculosis": Task("tb", "1", "0", table="expression_log2.tsv.gz", outcome="active_tb"),
}


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    cohort: np.ndarray
    subject: np.ndarray
    lineages: np.ndarray
    abundances: bool

    def take(self, rows, columns=slice(None)):
        of_rows = (facts[rows] for facts in (self.X[:, columns], *self[1:4]))
        return Data(*of_rows, self.lineages[columns], self.abundances)

    def split(self, tested):
        """Training and test data, with the columns that training has seen."""
        training = ~np.isin(self.subject, self.subject[tested])
        seen = self.X[training].any(axis=0)
        return self.take(training, seen), self.take(tested, seen)


def load(task):
    folder = DATA / task.folder
    taxonomy = task.taxonomy and folder / task.taxonomy
    dataset = load_dataset(folder / task.table, folder / task.sheet, taxonomy=taxonomy)
    if task.first_samples:
        dataset = dataset.take(np.flatnonzero(~dataset.metadata["subject_id"].duplicated()))
    study = define_study(
        dataset, outcome=task.outcome, case=task.case, control=task.control, cohort="study",
        where=task.where,
    )  # fmt: skip
    dataset = study.dataset
    return Data(
        dense(dataset.relative()), study.y.astype(int), study.cohort,
        np.unique(study.subject, return_inverse=True)[1], dataset.taxonomy["lineage"].to_numpy(),
        dataset.units.is_abundance,
    )  # fmt: skip


def calibration_slope(y, probability, cohort):
    """Of the logistic regression on the predicted log odds, with an intercept for each cohort."""
    indicators = cohort[:, None] == np.unique(cohort)
    design = np.column_stack([logit(probability.clip(1e-3, 1 - 1e-3)), indicators])
    coef = np.zeros(design.shape[1])
    for _ in range(25):
        fitted = expit(design @ coef)
        coef += np.linalg.solve(design.T * fitted * (1 - fitted) @ design, (y - fitted) @ design)
    return coef[0]


def compare(data, seed):
    """Models x metrics x (1 + draws), as means over cohorts; and each model's calibration slope."""
    random, metrics, held_out = np.random.default_rng(0), [], []
    for name in np.unique(data.cohort):
        tested = data.cohort == name
        if np.bincount(data.y[tested], minlength=2).min() < FEWEST_OF_A_CLASS:
            continue
        train, test = data.split(tested)
        forest = ForestClassifier(random_state=seed).fit(train.X, train.y)
        default = DefaultClassifier(random_state=seed).fit(*train)
        scores = [model.predict_proba(test.X)[:, 1] for model in (forest, default)]
        weights = resample_weights(test.y, test.subject, DRAWS, random)
        metrics.append([binary_metrics(test.y, score, weights) for score in scores])
        held_out.append((test.y, test.cohort, *scores))
    y, cohort, *scores = map(np.concatenate, zip(*held_out, strict=True))
    return np.array(metrics), [calibration_slope(y, score, cohort) for score in scores]


def accuracy(title, tasks, seed):
    rows, aucs = [], []
    for name, task in tasks.items():
        by_cohort, slopes = compare(load(task), seed)
        metrics = by_cohort.mean(axis=0)
        aucs.append(metrics[:, AUC])
        won = np.sum(by_cohort[:, 1, AUC, 0] > by_cohort[:, 0, AUC, 0])
        forest, default = aucs[-1]
        gain = default - forest
        low, high = np.quantile(gain[1:], [0.025, 0.975])
        rows.append(
            {
                "task": name,
                "forest AUC": f"{forest[0]:.3f}",
                "default AUC": f"{default[0]:.3f}",
                "gain (95% interval)": f"{gain[0]:+.3f} ({low:+.3f}, {high:+.3f})",
                "cohorts won": f"{won} of {len(by_cohort)}",
                "slope: forest, default": "{:.2f}, {:.2f}".format(*slopes),
                "Brier: forest, default": "{:.3f}, {:.3f}".format(*metrics[:, BRIER, 0]),
            }
        )
    # The tasks share people, so their mean has no simple interval.
    forest, default = np.mean(aucs, axis=0)[:, 0]
    cells = ["mean", f"{forest:.3f}", f"{default:.3f}", f"{default - forest:+.4f}", "", "", ""]
    print_table(title, [*rows, dict(zip(rows[0], cells, strict=True))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apart", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with limit_threads(THREADS):
        if arguments.apart:
            accuracy("Tasks kept apart", APART, arguments.seed)
        else:
            accuracy("Tasks that shaped the recipe", SHAPING, arguments.seed)
