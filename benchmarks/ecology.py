"""Diversity, correlation and meta-analysis beside vegan, scikit-bio, metafor, energy and ade4.

Every permutation test makes 999 permutations. R gets as many processes as we get threads where
its function takes them, and scikit-bio the faster of its two engines. On 100 samples, PERMANOVA's
time is mostly fixed costs. The whole `diversity` command also tests each cohort and draws its
report, while the R script runs PERMANOVA alone. MiRKAT has not been timed.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skbio
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    COMMAND,
    DATA,
    THREADS,
    compared,
    print_table,
    process_cost,
    python_cost,
    r_seconds,
    seconds,
)
from crossbiome.execution.threads import limit_threads
from crossbiome.stats.correlation import spearman
from crossbiome.stats.ecology.alpha import alpha_diversity
from crossbiome.stats.ecology.coupling import coinertia, distance_correlation, rv_test
from crossbiome.stats.ecology.dispersion import dispersion_test
from crossbiome.stats.ecology.distances import distance_matrix
from crossbiome.stats.ecology.ordination import pcoa
from crossbiome.stats.ecology.permanova import permanova
from crossbiome.stats.meta import pool
from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.regression.design import build_design

LARGE = """
import numpy as np, pandas as pd
from crossbiome import diversity
rng = np.random.default_rng(0)
rows = rng.integers(len(meta := pd.read_csv("metadata.tsv", sep="\\t", index_col=0)), size=10_000)
table = pd.read_csv("abundance.tsv.gz", sep="\\t", index_col=0).loc[meta.index]
ids = [f"s{i}" for i in range(len(rows))]
table = table.iloc[rows].set_axis(ids) * rng.uniform(0.5, 1, (len(rows), table.shape[1]))
meta = meta.iloc[rows].set_axis(ids).assign(case=rng.integers(2, size=len(rows)))
"""


def read(name, samples):
    table, meta = (
        pd.read_csv(DATA / name / file, sep="\t", index_col=0)
        for file in ("abundance.tsv.gz", "metadata.tsv")
    )
    meta = meta.dropna(subset=["age", "sex"])
    meta = meta.sample(min(samples, len(meta)), random_state=0)
    table = table.loc[meta.index]
    return table.loc[:, table.any()].set_axis(range(table.any().sum()), axis=1), meta


def row(job, samples, ours, peer, theirs):
    with limit_threads(THREADS):
        own = seconds(ours)
    return {"job": job, "size": samples, "peer": peer} | compared(own, theirs)


def scikit_bio_seconds(x, groups):
    """With the faster of its two engines."""

    def run(engine):
        distances = skbio.diversity.beta_diversity("braycurtis", x, validate=False)
        skbio.stats.distance.permanova(distances, groups, engine=engine)

    with threadpool_limits(THREADS):
        return min(seconds(partial(run, engine)) for engine in ("cython", "numba"))


def bray_permanova(x, terms, **options):
    return permanova(distance_matrix(x), terms, **options)


def against_scikit_bio(samples):
    table, meta = read("crc", samples)
    x = table.to_numpy()
    for term in ("sex", "diagnosis", "study"):
        job = f"Bray-Curtis + PERMANOVA, {meta[term].nunique()} groups"
        theirs = scikit_bio_seconds(x, meta[term].to_numpy())
        yield row(job, len(x), partial(bray_permanova, x, meta[[term]]), "scikit-bio", theirs)


def against_vegan(samples):
    table, meta = read("crc-motus", samples)
    counts = table.to_numpy(dtype=float)
    x = counts / counts.sum(axis=1, keepdims=True)
    distances, n = distance_matrix(x), len(x)
    model = meta[["study", "age", "sex", "diagnosis"]]
    jobs = {
        "Bray-Curtis + PERMANOVA, 2 groups": (
            partial(bray_permanova, x, meta[["diagnosis"]]),
            f"adonis2(vegdist(x) ~ diagnosis, m, parallel = {THREADS})",
        ),
        "Bray-Curtis + PERMANOVA, 4 terms within cohorts": (
            partial(bray_permanova, x, model, cohort=meta["study"].to_numpy()),
            f"""adonis2(vegdist(x) ~ study + age + sex + diagnosis, m, strata = m$study,
                        by = "terms", parallel = {THREADS})""",
        ),
        "alpha diversity": (
            partial(alpha_diversity, counts, counts=True),
            'diversity(k); diversity(k, "simpson"); estimateR(k)',
        ),
        "PCoA": (partial(pcoa, distances), "cmdscale(d, 3)"),
        "dispersion": (
            partial(dispersion_test, distances, meta["diagnosis"].to_numpy()),
            f'permutest(betadisper(d, m$diagnosis, "centroid"), parallel = {THREADS})',
        ),
    }
    setup = "library(vegan); x <- as.matrix(x); k <- as.matrix(k); d <- vegdist(x)"
    for job, (ours, code) in jobs.items():
        repeats = 1 if "PERMANOVA" in job else 2
        theirs = r_seconds(code, setup, repeats, x=x, k=counts, m=model)
        yield row(job, n, ours, "vegan" if job != "PCoA" else "cmdscale", theirs)


def two_tables(samples):
    table = read("crc-motus", samples)[0]
    common = table[(table > 0).sum().nlargest(200).index].to_numpy(dtype=float)
    x, y = np.sqrt(common[:, ::2]), np.sqrt(common[:, 1::2])
    jobs = {
        ("distance correlation", "energy"): (
            lambda: distance_correlation(*(distance_matrix(v, "euclidean") for v in (x, y))),
            "energy::dcor.test(x, y, R = 999)",
        ),
        ("co-inertia and its test", "ade4"): (
            lambda: (coinertia(x, y), rv_test(x, y)),
            """a <- dudi.pca(x, scale = FALSE, scannf = FALSE)
               b <- dudi.pca(y, scale = FALSE, scannf = FALSE)
               randtest(coinertia(a, b, scannf = FALSE), 999)""",
        ),
        ("Spearman, 100 x 100 features", "cor.test"): (
            lambda: spearman(x, y).estimates(),
            'for (a in x) for (b in y) cor.test(a, b, method = "spearman", exact = FALSE)',
        ),
    }
    for (job, peer), (ours, code) in jobs.items():
        theirs = r_seconds(code, "library(ade4); library(energy)", 1, x=x, y=y)
        yield row(job, len(x), ours, peer, theirs)


def models():
    rng = np.random.default_rng(0)
    se = rng.uniform(0.1, 0.4, (8, 1000))
    effects = rng.normal(0, np.hypot(se, 0.2))
    code = "for (j in seq_along(y)) try(rma(y[[j]], sei = s[[j]]), silent = TRUE)"
    theirs = r_seconds(code, "library(metafor)", 1, y=effects, s=se)
    yield row(
        "REML meta-analysis, 1,000 features", 8, partial(pool, effects, se), "metafor", theirs
    )

    subject = rng.integers(200, size=600)
    meta = pd.DataFrame({"case": subject % 2, "age": rng.normal(size=600), "subject": subject})
    y = rng.normal(size=(600, 100)) + rng.normal(size=(200, 100))[subject]
    code = "for (v in y) summary(lmer(v ~ case + age + (1 | subject), cbind(m, v = v)))"
    theirs = r_seconds(code, "library(lmerTest)", 1, y=y, m=meta)
    ours = partial(fit_mixed, build_design(meta[["case", "age"]]).matrix, y, subject)
    yield row("random intercept, 100 features", 600, ours, "lmerTest", theirs)


def whole_commands():
    """From the files, with start-up. We also test each cohort, and draw the report."""
    table, meta = (DATA / "crc-motus" / name for name in ("abundance.tsv.gz", "metadata.tsv"))
    script = f"""suppressMessages(library(vegan))
        m <- read.delim("{meta}", row.names = 1)
        x <- read.delim("{table}", row.names = 1)[rownames(m), ]
        adonis2(vegdist(x / rowSums(x)) ~ study + diagnosis, m, strata = m$study, by = "terms",
                parallel = {THREADS})"""
    command = [*COMMAND, "diversity", table, meta, "--outcome", "diagnosis", "--cohort", "study"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.R").write_text(script)
        theirs, _ = process_cost(["Rscript", "script.R"], folder)
        run = partial(process_cost, [*command, "--threads", THREADS, "--force"], folder)
        yield row("the whole command", 574, run, "vegan's PERMANOVA alone", theirs)


def large():
    options = {"outcome": "case", "cohort": "study", "subject": "none", "threads": THREADS}
    elapsed, peak = python_cost(f"diversity(table, meta, **{options})", LARGE, DATA / "crc")
    return [{"samples": 10_000, "time (s)": elapsed, "peak (GB)": peak}]


def main():
    rows = [
        *against_scikit_bio(100), *against_scikit_bio(2000), *against_vegan(100),
        *against_vegan(400), *two_tables(100), *two_tables(400), *models(), *whole_commands(),
    ]  # fmt: skip
    print_table("Diversity, correlation and meta-analysis", rows)
    print_table("The whole of `diversity` on 8 cohorts, in Python", large())


if __name__ == "__main__":
    main()
