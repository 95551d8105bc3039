"""Scoring and explaining with the default model, and what the nested cut-off adds to evaluate."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import crossbiome
from benchmarks.harness import DATA, THREADS, print_table, seconds
from crossbiome.execution.threads import limit_threads
from crossbiome.models.explain.learners import explain_learner
from crossbiome.models.forest import ForestClassifier
from tests.shap_reference import shap_explainer

DESIGN = {"outcome": "diagnosis", "case": "CRC", "control": "control", "cohort": "study"}


def commands(dataset):
    with tempfile.TemporaryDirectory() as folder:
        model, table, out = (Path(folder, name) for name in ("model", "table.tsv", "scores.tsv"))
        crossbiome.train(dataset, **DESIGN, out=model, threads=THREADS)
        command = [sys.executable, "-m", "crossbiome", "predict", model, table, "--out", out]
        command += ["--force", "--threads", str(THREADS)]
        for job, samples, extra, target in (
            ("score 1 sample", 1, [], 2),
            ("explain 1,000 samples, with their pages", 1000, ["--explain"], 30),
        ):
            dataset.table.head(samples).to_csv(table, sep="\t")
            taken = seconds(
                lambda extra=extra: subprocess.run(
                    command + extra, check=True, capture_output=True
                ),
                2,
            )
            yield {"command": job, "seconds": taken, "target": target}


def tree_shap(dataset):
    X, y = dataset.relative(), dataset.metadata["diagnosis"] == "CRC"
    forest = ForestClassifier(200, random_state=0).fit(X, y)
    explainer = shap_explainer(forest)
    with limit_threads(1):
        for samples in (1, 256):
            rows = X[:samples]
            ours = seconds(lambda rows=rows: explain_learner(forest, rows, {}))
            theirs = seconds(lambda rows=rows: explainer.shap_values(rows), 2)
            yield {"samples": samples, "crossbiome": ours, "shap": theirs, "ratio": theirs / ours}


def nesting(dataset):
    def taken(**options):
        return seconds(
            lambda: crossbiome.evaluate(dataset, **DESIGN, threads=THREADS, **options), 2
        )

    plain = taken(specificity=0)
    for name, options in (("the cut-off", {}), ("and 3 covariates", {"covariates": "age,sex,BMI"})):
        more = taken(**options)
        yield {"with": name, "seconds": more, "times --specificity 0": more / plain}


def main():
    logging.disable()
    dataset = crossbiome.load_dataset(DATA / "crc/abundance.tsv.gz", DATA / "crc/metadata.tsv")
    print_table("predict, as a new process", list(commands(dataset)))
    print_table("Tree SHAP of 200 trees, one thread (seconds)", list(tree_shap(dataset)))
    print_table("evaluate on 8 cohorts", list(nesting(dataset)))


if __name__ == "__main__":
    main()
