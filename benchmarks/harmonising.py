"""ConQuR against the same quantile fits in R's quantreg.

R is timed on the fits alone, through its fastest entry, with the design already built. Our time is
all of ConQuR: the logistic part, the fits and the matching.
"""

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, compared, print_table, r_seconds, seconds
from crossbiome.execution.threads import limit_threads
from crossbiome.preprocess.conqur import ConQuR
from tests.shared import SHARED

FITS = """
for (j in seq_len(ncol(counts))) {
    rows <- counts[, j] > 0
    x <- design[rows, , drop=FALSE]
    parts <- qr(x)
    x <- x[, parts$pivot[seq_len(parts$rank)], drop=FALSE]
    y <- counts[rows, j] + runif(sum(rows))
    suppressWarnings(for (tau in 1:199 / 200) rq.fit.br(x, y, tau))
}"""
SETUP = (
    "suppressMessages(library(quantreg)); counts <- as.matrix(counts); design <- as.matrix(design)"
)


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def conqur_example():
    folder = SHARED / "expected/conqur"
    sheet = read(folder / "metadata.tsv")
    covariates = pd.get_dummies(sheet[["sex", "race", "age", "sbp"]], drop_first=True)
    return read(folder / "input.tsv"), sheet["batchid"], covariates


def crc():
    """Every eighth species, so that R finishes soon, as counts of a million reads."""
    sheet = read(DATA / "crc/metadata.tsv").dropna(subset=["age", "sex"])
    counts = (read(DATA / "crc/abundance.tsv.gz").loc[sheet.index].iloc[:, ::8] * 1e4).round()
    return counts, sheet["study"], pd.get_dummies(sheet[["age", "sex"]], drop_first=True)


def compare(name, counts, cohort, covariates):
    facts = {"cohort": cohort, "covariates": covariates.to_numpy(float)}
    with limit_threads(1):
        ours = seconds(lambda: ConQuR().fit(counts, **facts).transform_counts(counts, **facts))
    fitted = counts.to_numpy()[:, ConQuR().fit(counts, **facts).adjusted_]
    design = np.column_stack([pd.get_dummies(cohort).to_numpy(float), facts["covariates"]])
    theirs = r_seconds(FITS, SETUP, repeats=2, counts=fitted, design=design)
    size = {"data": name, "samples": len(counts), "features fitted": fitted.shape[1]}
    return size | compared(ours, theirs)


def main():
    rows = [compare("ConQuR's example", *conqur_example()), compare("CRC", *crc())]
    print_table("ConQuR, 199 quantiles a feature, one thread each", rows)


if __name__ == "__main__":
    main()
