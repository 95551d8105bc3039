"""Differential abundance against the R originals, and against their stored results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from crossbiome import differential
from crossbiome.execution.threads import limit_threads
from crossbiome.stats.differential import maaslin2
from crossbiome.stats.differential.deseq2 import deseq2
from crossbiome.stats.differential.estimates import moderate_variances
from crossbiome.stats.differential.lefse import lda_scores, lefse
from crossbiome.stats.differential.metagenomeseq import metagenomeseq
from crossbiome.stats.differential.robust import robust_regression
from crossbiome.stats.size_factors import css_factors, positive_ratio_factors, tmm_factors


def read(path, **settings):
    return pd.read_csv(path, sep="\t", index_col=0, **settings)


@pytest.fixture(scope="module")
def motus(shared):
    """Counts of 150 species in three cohorts, the sparse cancer markers among them."""
    sheet = read(shared("data/crc-motus/metadata.tsv"))
    sheet = sheet[sheet["study"].isin(["AT-CRC", "DE-CRC", "FR-CRC"])]
    counts = read(shared("data/crc-motus/abundance.tsv.gz")).loc[sheet.index]
    markers = counts.columns.str.contains("Fusobacterium|Parvimonas|Gemella")
    counts = counts.loc[:, markers | (np.arange(counts.shape[1]) % 6 == 0)]
    sheet = sheet.assign(case=(sheet["diagnosis"] == "CRC").astype(int))
    return counts.loc[:, counts.any()], sheet[["study", "case", "age"]]


def rows_of(counts, sheet, scope="pooled", **options):
    results = differential(counts, sheet, outcome="case", **{"cohort": "none"} | options).results
    return results[results["cohort"] == scope].set_index("feature").loc[counts.columns]


def test_tmm(motus, run_r):
    expected = run_r("edgeR::calcNormFactors(t(x))", ["edgeR"], x=motus[0]).iloc[:, 0]
    assert_allclose(tmm_factors(motus[0].to_numpy(dtype=float)), expected, rtol=1e-9)


def test_css(shared, run_r):
    counts = read(shared("expected/metagenomeseq/input.tsv")).T
    expected = read(shared("expected/metagenomeseq/norm_factors.tsv"))["norm_factor"]
    assert_allclose(css_factors(counts.to_numpy()), expected[counts.index])
    # These samples keep a steady distance from their mean, up to the highest quantiles.
    rng = np.random.default_rng(0)
    dense = np.rint(rng.lognormal(6, 1, (60, 200)) + 1000 * rng.lognormal(size=(60, 1)))
    code = """
        experiment <- newMRexperiment(t(x))
        data.frame(normFactors(cumNorm(experiment)), cumNormStatFast(experiment))"""
    factors, level = run_r(code, ["metagenomeSeq"], x=dense).to_numpy().T
    assert level[0] > 0.5
    assert_allclose(css_factors(dense), factors)


def test_wilcoxon_and_welch(motus, run_r):
    counts, sheet = motus
    shares = counts.div(counts.sum(axis=1), axis=0)
    code = """t(sapply(x, function(v) c(wilcox.test(v ~ s$case, exact=FALSE)$p.value,
                                        t.test(v ~ s$case)$p.value)))"""
    expected = run_r(code, x=shares, s=sheet).to_numpy().T
    for method, p in zip(["wilcoxon", "ttest"], expected, strict=True):
        assert_allclose(rows_of(shares, sheet, method=method)["p"], p, rtol=1e-8)


def test_two_part_is_peto_and_a_linear_model(motus, run_r):
    """As concentrations, which are not thinned. Groups of unequal size get Welch's error."""
    counts, sheet = motus
    counts = counts.loc[:, (counts > 0).mean().between(0.2, 0.8)].iloc[:, :9]  # too few to moderate
    amounts, sheet = counts[counts.any(axis=1)] / 50, sheet[counts.any(axis=1)]
    code = """
        t(sapply(x, function(v) {
            tables <- table(factor(v > 0, c(TRUE, FALSE)), factor(s$case, 1:0), s$study)
            effects <- escalc("PETO", ai=tables[1, 1, ], bi=tables[2, 1, ], ci=tables[1, 2, ],
                              di=tables[2, 2, ], add=0, drop00=TRUE)
            pooled <- rma(yi, vi, data=effects, control=list(threshold=1e-10, stepadj=0.5))
            held <- v > 0 & s$study == "FR-CRC"
            linear <- summary(lm(log2(v) ~ s$case, subset=held))$coefficients[2, ]
            welch <- t.test(log2(v) ~ s$case, subset=held)$stderr
            se <- if (welch^2 > 1.1 * linear[2]^2) welch else linear[2]
            c(pooled$b, pooled$se, linear[1], se)
        }))"""
    odds, se, slope, slope_se = run_r(code, ["metafor"], x=amounts, s=sheet).to_numpy().T
    options = {"cohort": "study", "units": "concentrations", "estimator": "reml"}
    pooled = rows_of(amounts, sheet, **options)
    assert_allclose(pooled[["prevalence_effect", "prevalence_se"]].T, [odds, se], atol=1e-4)
    french = rows_of(amounts, sheet, "FR-CRC", **options)
    assert_allclose(french[["abundance_effect", "abundance_se"]].T, [slope, slope_se], rtol=1e-7)


def test_clustered_errors_are_cr2(run_r):
    """Subjects with unequal visits, against the definition of CR2 for generalised least squares."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(12), rng.integers(1, 6, 12))
    frame = pd.DataFrame({"subject": subject, "case": 1.0 * (subject < 4)})
    frame["y"] = rng.normal(size=12)[subject] + rng.normal(size=len(frame))
    code = """
        power <- function(m, p) with(eigen(m, TRUE), vectors %*% (values^p * t(vectors)))
        same <- outer(x$subject, x$subject, "==")
        whiten <- power(diag(nrow(x)) + same, -0.5)
        X <- whiten %*% cbind(1, x$case); y <- whiten %*% x$y
        influence <- solve(crossprod(X), t(X)); rest <- diag(nrow(x)) - X %*% influence
        scores <- rowsum(influence[2, ] * power(rest * same, -0.5) %*% rest %*% y, x$subject)
        c((influence %*% y)[2], sqrt(sum(scores^2)))"""
    design = np.column_stack([np.ones(len(frame)), frame["case"]])
    found = robust_regression(frame[["y"]].to_numpy(), design, subject).tests()
    assert_allclose([*found.effect, *found.se], run_r(code, x=frame).iloc[:, 0], rtol=1e-8)


def test_blocked_wilcoxon_of_presence_is_mantel_haenszel(motus, run_r):
    counts, sheet = motus
    present = (counts > 0).loc[:, (counts > 0).mean().between(0.05, 0.95)].astype(float)
    code = "sapply(x, function(v) mantelhaen.test(v, s$case, s$study, correct=FALSE)$p.value)"
    rows = rows_of(present, sheet, method="wilcoxon-blocked", cohort="study", units="unbounded")
    several = (rows["cohorts"] > 1).to_numpy()
    assert_allclose(rows["p"][several], run_r(code, x=present, s=sheet).iloc[several, 0], rtol=1e-8)


def test_moderation(run_r):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"s2": rng.lognormal(size=200), "df": rng.integers(2, 40, 200)})
    code = "with(squeezeVar(x$s2, x$df), data.frame(var.post, df.prior + x$df))"
    found = moderate_variances(frame["s2"].to_numpy(), frame["df"].to_numpy())
    assert_allclose(found, run_r(code, ["limma"], x=frame).to_numpy().T, rtol=1e-6)


def test_metagenomeseq_on_a_sparse_table(motus, run_r):
    counts, sheet = (frame[motus[1]["study"] == "FR-CRC"] for frame in motus)
    counts = counts.loc[:, counts.any()]
    code = """
        experiment <- cumNorm(newMRexperiment(t(x)))
        fit <- fitFeatureModel(experiment, model.matrix(~ case, s))@fitZeroLogNormal
        data.frame(fit$logFC, fit$se)"""
    effect, se = run_r(code, ["metagenomeSeq"], x=counts, s=sheet).to_numpy().T
    found = metagenomeseq(counts.to_numpy(dtype=float), sheet["case"].to_numpy())
    assert_allclose(found.effect, effect, atol=1e-4)
    assert np.isfinite(se).mean() > 0.95
    assert_allclose(found.se[np.isfinite(se)], se[np.isfinite(se)], rtol=1e-3)


def test_deseq2(motus, run_r):
    pytest.importorskip("pydeseq2")
    counts, sheet = (frame[motus[1]["study"] == "FR-CRC"] for frame in motus)
    counts = counts.loc[:, (counts > 0).mean() > 0.25]
    code = """
        model <- DESeqDataSetFromMatrix(t(x), transform(s, case=factor(case)), ~ case)
        model <- DESeq(model, sfType="poscounts", quiet=TRUE)
        with(results(model), c(log2FoldChange, lfcSE, sizeFactors(model), use.names=FALSE))"""
    answer = run_r(code, ["DESeq2"], x=counts, s=sheet).iloc[:, 0].to_numpy()
    effect, se, sizes = np.split(answer, [counts.shape[1], 2 * counts.shape[1]])
    assert_allclose(positive_ratio_factors(counts.to_numpy()), sizes, rtol=1e-9)
    with limit_threads(1):
        found = deseq2(counts.to_numpy(), np.column_stack([np.ones(len(sheet)), sheet["case"]]))
    # PyDESeq2 estimates dispersions in a slightly different way, which shows in the errors.
    assert_allclose(found.effect, effect, atol=0.02)
    assert_allclose(found.se, se, rtol=0.15)
    assert np.median(np.abs(found.se / se - 1)) < 0.02


def test_lda_effect_size_of_one_draw(run_r, monkeypatch):
    """MASS::lda, with fewer and with more features than samples."""
    monkeypatch.setattr(
        "crossbiome.stats.differential.lefse._bootstrap_draw", lambda *_: np.arange(30)
    )
    code = """
        fit <- suppressWarnings(MASS::lda(x, s$k, tol=1e-10))
        w <- fit$scaling[, 1] / sqrt(sum(fit$scaling[, 1]^2))
        gap <- fit$means[2, ] - fit$means[1, ]
        log10(1 + (abs(gap) + abs(w * sum(w * gap))) / 2)"""
    rng, classes = np.random.default_rng(0), np.arange(30) % 2
    for features in 8, 50:
        values = rng.lognormal(8, size=(30, features))
        expected = run_r(code, ["MASS"], x=values, s={"k": classes}).iloc[:, 0]
        assert_allclose(lda_scores(values, classes, rng), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "name", "tolerance"),
    [
        ("ancombc", "ancombc/ancombc.tsv", 1e-5),
        ("ancombc2", "ancombc/ancombc2.tsv", 1e-5),
        ("metagenomeseq", "metagenomeseq/fit_feature_model.tsv", 1e-5),
    ],
)
def test_stored_count_models(method, name, tolerance, shared):
    counts = read(shared("expected/ancombc/input.tsv")).T
    sheet = read(shared("expected/ancombc/metadata.tsv")).rename(columns={"group": "case"})
    expected = read(shared(f"expected/{name}")).reindex(counts.columns).to_numpy()
    rows = rows_of(counts, sheet, method=method)
    assert_allclose(rows[["effect", "se"]], expected[:, :2], atol=tolerance)
    assert_allclose(rows["p"], expected[:, 2], atol=10 * tolerance)


@pytest.mark.parametrize("name", ["class_only", "with_subclass"])
def test_stored_lefse(name, shared):
    table = read(shared("expected/lefse/input.tsv"), header=None).T
    shares = table.iloc[:, 3:].astype(float)
    expected = read(shared(f"expected/lefse/{name}.tsv"), na_values="-").loc[shares.columns]
    by_sex = {"subclasses": table["subclass"].to_numpy(), "subclass_alpha": 0.2, "matched": True}
    found = lefse(
        1e6 * shares.div(shares.sum(axis=1), axis=0).to_numpy(),
        (table["class"] == "CRC").to_numpy(dtype=int),
        np.random.default_rng(0),
        **by_sex if name == "with_subclass" else {},
    )
    chosen = expected["lda"].notna().to_numpy()
    assert np.array_equal(found.score > 2, chosen)
    assert np.array_equal(found.highest[chosen], expected["class"][chosen] == "CRC")
    assert_allclose(found.p[chosen], expected["kw_p"][chosen], rtol=1e-6)
    # Two runs of the original differ by up to about 0.1.
    assert_allclose(found.score[chosen], expected["lda"][chosen], atol=0.15)


def test_stored_maaslin2(shared):
    folder = shared("expected/maaslin2")
    table = read(folder / "input.tsv")
    sheet = read(folder / "metadata.tsv").loc[table.index]
    names = table.columns.str.replace(r"\W", ".", regex=True)
    expected = read(folder / "default_fixed_effects.tsv").set_index("value", append=True)
    columns = {
        "CD": sheet["diagnosis"] == "CD",
        "UC": sheet["diagnosis"] == "UC",
        "Yes": sheet["antibiotics"] == "Yes",
        "age": (sheet["age"] - sheet["age"].mean()) / sheet["age"].std(),
    }
    design = pd.DataFrame({"one": 1} | columns).astype(float)
    complete = design.notna().all(axis=1).to_numpy()
    assert maaslin2.common_enough(table.to_numpy()).all()
    logs = maaslin2.rescale(maaslin2.shares(table.to_numpy()), "log")[complete]
    for term in columns:
        last = design[[*design.columns.drop(term), term]].to_numpy()[complete]
        found = maaslin2.maaslin2(logs, last, scale="none")
        wanted = expected.xs(term, level="value").loc[names, ["coef", "stderr", "pval"]]
        assert_allclose([found.effect, found.se, found.p], wanted.T, rtol=1e-7)

    # The command also counts two duplicate samples once, and drops those without an age first.
    rows = differential(
        table, sheet, method="maaslin2", outcome="diagnosis", reference="diagnosis=nonIBD",
        covariates="antibiotics,age", subject="none",
    ).results  # fmt: skip
    for term in "CD", "UC":
        found = rows[rows["term"] == f"diagnosis[{term}]"].set_index("feature").loc[table.columns]
        wanted = expected.xs(term, level="value").loc[names, ["coef", "stderr"]]
        assert_allclose(found[["effect", "se"]], wanted, atol=0.03)


def test_the_known_cancer_markers_lead(shared):
    results = differential(
        shared("data/crc/abundance.tsv.gz"), shared("data/crc/metadata.tsv"), outcome="diagnosis",
        case="CRC", control="control", cohort="study",
    ).results  # fmt: skip
    pooled = results[results["cohort"] == "pooled"]
    for column in "p", "q":
        top = pooled.sort_values(column).head(20).query("effect > 0")["feature"].str.split("s__")
        assert set(top.str[-1]) >= {
            "Fusobacterium_nucleatum", "Parvimonas_micra", "Peptostreptococcus_stomatis",
            "Gemella_morbillorum",
        }  # fmt: skip
