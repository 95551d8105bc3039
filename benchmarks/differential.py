"""Differential abundance and the selectors, against R and scikit-bio.

LEfSe and MaAsLin 2 are timed as the R calls that they are built on, without their overhead, and
so is the two-part test. R's ANCOMBC is not packaged for Debian; scikit-bio is its fastest peer.
`deseq2` runs through PyDESeq2. The whole command also starts Python and draws its report, which the
R script does not, and on a table of this size those take most of its time.
"""

import logging
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import (
    COMMAND,
    DATA,
    THREADS,
    compared,
    flags,
    print_table,
    process_cost,
    r_seconds,
    seconds,
)
from crossbiome import differential
from crossbiome.execution.threads import limit_threads
from crossbiome.models.pipeline.registry import STAGES, build_step
from crossbiome.stats.differential import ancombc, maaslin2, two_part
from crossbiome.stats.differential.deseq2 import deseq2
from crossbiome.stats.differential.lefse import lefse
from crossbiome.stats.differential.metagenomeseq import metagenomeseq
from crossbiome.stats.differential.ttest import ttest
from crossbiome.stats.differential.wilcoxon import wilcoxon
from crossbiome.stats.size_factors import css_factors, tmm_factors
from crossbiome.stats.thinning import expected_after_thinning

R_SETUP = "x <- as.matrix(x); shares <- x / rowSums(x); case <- s$case"
R_CODE = {
    "TMM": ("edgeR", "calcNormFactors(t(x))"),
    "CSS": ("metagenomeSeq", "cumNorm(newMRexperiment(t(x)))"),
    "wilcoxon": ("stats", "apply(shares, 2, function(v) wilcox.test(v[case == 1], v[case == 0]))"),
    "ttest": ("stats", "apply(shares, 2, function(v) t.test(v[case == 1], v[case == 0]))"),
    "maaslin2": (
        "stats",
        "apply(shares, 2, function(v) summary(glm(log2(pmax(v, min(v[v > 0]) / 2)) ~ case)))",
    ),
    "two-part": (
        "stats",
        """apply(shares, 2, function(v) list(summary(glm(v > 0 ~ case, family=binomial)),
                                             summary(lm(log2(v) ~ case, subset=v > 0))))""",
    ),
    "lefse": (
        "MASS",
        """v <- 1e6 * shares[, apply(shares, 2, function(v) kruskal.test(v, case)$p.value < 0.05)]
        v <- abs(v + rnorm(length(v), 0, pmax(0.05 * v, 0.01)))
        for (round in 1:30) { rows <- sample(nrow(v), 0.67 * nrow(v), replace=TRUE)
                              lda(v[rows, ], case[rows], tol=1e-10) }""",
    ),
    "metagenomeseq": (
        "metagenomeSeq",
        "fitFeatureModel(cumNorm(newMRexperiment(t(x))), model.matrix(~ case))",
    ),
    "deseq2": (
        "DESeq2",
        """model <- DESeqDataSetFromMatrix(t(x), data.frame(case=factor(case)), ~ case)
        results(DESeq(model, sfType="poscounts", quiet=TRUE))""",
    ),
}
R_META_ANALYSIS = """
    library(metafor)
    x <- read.delim("{table}", row.names=1, check.names=FALSE)
    s <- read.delim("{sheet}", row.names=1)[rownames(x), ]
    x <- x / rowSums(x); case <- s$diagnosis == "CRC"
    pooled <- lapply(x, function(v) {{
        fits <- sapply(split(seq_along(v), s$study), function(i) {{
            w <- wilcox.test(v[i][case[i]], v[i][!case[i]], exact=FALSE)
            a <- sum(case[i]); b <- length(i) - a
            c(w$statistic / a / b - 0.5, (a + b + 1) / 12 / a / b)
        }})
        try(rma(fits[1, ], fits[2, ])$pval, silent=TRUE)
    }})"""


def read(name):
    folder = DATA / name
    counts, sheet = (
        pd.read_csv(folder / file, sep="\t", index_col=0)
        for file in ("abundance.tsv.gz", "metadata.tsv")
    )
    sheet = sheet[sheet["diagnosis"] != "adenoma"]
    return counts.loc[sheet.index], sheet.assign(case=(sheet["diagnosis"] == "CRC").astype(int))


def row(job, peer, theirs, ours):
    return {"job": job, "peer": peer} | compared(ours, theirs)


def single_tests(counts, sheet, *, with_deseq2):
    from skbio.stats import composition

    counts = counts.loc[:, (counts > 0).sum() >= 5]
    x, case = counts.to_numpy(dtype=float), sheet["case"].to_numpy()
    shares, subject = maaslin2.shares(x), np.arange(len(x))
    design = np.column_stack([np.ones(len(x)), case])
    unthinned, level = np.ones(len(x)), np.log(x.sum(axis=1))

    def three_tests():
        presence, logs = expected_after_thinning(x, unthinned, unthinned > 0)
        parts = two_part.two_part(presence, logs, design, subject, level, counted=True)
        return [part.tests() for part in parts]

    ours = {
        "TMM": lambda: tmm_factors(x),
        "CSS": lambda: css_factors(x),
        "wilcoxon": lambda: wilcoxon(shares, design),
        "ttest": lambda: ttest(shares, design),
        "maaslin2": lambda: maaslin2.maaslin2(shares, design),
        "two-part": three_tests,
        "lefse": lambda: lefse(1e6 * shares, case, np.random.default_rng(0)),
        "metagenomeseq": lambda: metagenomeseq(x, case),
    } | ({"deseq2": lambda: deseq2(x, design)} if with_deseq2 else {})
    rows = []
    for name, run in ours.items():
        package, code = R_CODE[name]
        repeats = 1 if name in ("deseq2", "metagenomeseq") else 2
        setup = f"suppressMessages(library({package})); {R_SETUP}"
        theirs = r_seconds(code, setup, repeats, x=counts, s=sheet[["case"]])
        rows.append(row(name, f"R {package}", theirs, seconds(run, repeats=2)))
    groups = sheet[["diagnosis"]]
    for name, table in ("ancombc", counts + 1), ("ancombc2", counts):
        if peer := getattr(composition, name, None):
            theirs = seconds(lambda peer=peer, table=table: peer(table, groups, "diagnosis"))
            mine = seconds(lambda name=name: getattr(ancombc, name)(x, design))
            rows.append(row(name, "scikit-bio", theirs, mine))
    return rows


def whole_analysis():
    """From the files to pooled results; the command also draws its figures and report."""
    table, sheet = (DATA / "crc-motus" / name for name in ("abundance.tsv.gz", "metadata.tsv"))
    options = {"outcome": "diagnosis", "cohort": "study", "method": "wilcoxon", "threads": THREADS}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.R")
        script.write_text(R_META_ANALYSIS.format(table=table, sheet=sheet))
        command = [*COMMAND, "differential", table, sheet, *flags(options), "--force"]
        theirs, by_command = (
            min(process_cost(line, folder)[0] for _ in range(2))
            for line in (["Rscript", script], command)
        )
    in_python = seconds(lambda: differential(table, sheet, **options))
    peer = "R script: wilcox.test, metafor"
    return [
        row("command", peer, theirs, by_command),
        row("Python", peer, theirs, in_python),
    ]


def selectors():
    percent, sheet = read("crc")
    x, rows = percent.to_numpy() / 100, []
    for name in STAGES["select"]:
        counted = name.startswith(("ancombc", "metagenomeseq"))
        facts = {"depth": sheet["number_reads"].to_numpy()} if counted else {}
        step = build_step("select", name, "binary", {})
        time = seconds(lambda step=step, facts=facts: step.fit(x, sheet["case"], **facts))
        rows.append({"selector": name, "time (s)": time, "features kept": step.support_.sum()})
    return rows


def ten_thousand(counts, sheet):
    rng = np.random.default_rng(0)
    rows, ids = rng.integers(len(counts), size=10_000), [f"s{i}" for i in range(10_000)]
    mixed = counts.to_numpy()[rows] + counts.to_numpy()[rng.permutation(rows)]
    table = pd.DataFrame(rng.poisson(mixed * rng.lognormal(size=mixed.shape)), ids, counts.columns)
    sheet = sheet[["diagnosis", "study"]].iloc[rows].set_axis(ids)
    options = {"outcome": "diagnosis", "cohort": "study", "threads": THREADS}
    time = seconds(lambda: differential(table, sheet, **options), 1)
    tracemalloc.start()
    differential(table, sheet, **options)
    peak = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    return [
        {"samples": len(ids), "features": table.shape[1], "time (s)": time, "allocated (GB)": peak}
    ]


def main():
    logging.disable()
    counts, sheet = read("crc-motus")
    french = sheet["study"] == "FR-CRC"
    with limit_threads(THREADS):
        small = single_tests(counts[french], sheet[french], with_deseq2=True)
        print_table("One cohort of crc-motus, 114 samples", small)
        print_table("All of crc-motus, 574 samples", single_tests(counts, sheet, with_deseq2=False))
        print_table("Selectors on crc, 1,200 samples", selectors())
    print_table("Five cohorts tested and pooled", whole_analysis())
    print_table("The default method on a large table", ten_thousand(counts, sheet))


if __name__ == "__main__":
    main()
