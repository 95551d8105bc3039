"""Diversity, ordination and community tests against vegan, energy and ade4."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import crossbiome
from crossbiome.stats.correlation import spearman
from crossbiome.stats.ecology.alpha import alpha_diversity
from crossbiome.stats.ecology.coupling import coinertia, distance_correlation, rv_test
from crossbiome.stats.ecology.dispersion import centroid_distances, dispersion_test
from crossbiome.stats.ecology.distances import distance_matrix
from crossbiome.stats.ecology.mirkat import mirkat
from crossbiome.stats.ecology.ordination import pcoa
from crossbiome.stats.ecology.permanova import permanova
from crossbiome.stats.regression.design import build_design
from tests.cohorts import pool_correlations

N = 60
RNG = np.random.default_rng(5)
META = pd.DataFrame(
    {
        "site": RNG.choice(list("abcde"), N),
        "age": RNG.uniform(20, 80, N),
        "group": RNG.choice(["x", "y"], N),
    }
)
COUNTS = RNG.negative_binomial(0.3, 0.3 / (0.3 + RNG.lognormal(0.5, 1.5, 50)), (N, 50)) * 1.0
COUNTS = COUNTS[:, COUNTS.any(axis=0)]
SHARES = COUNTS / COUNTS.sum(axis=1, keepdims=True)
BRAY = distance_matrix(SHARES)
# Four standard errors of the difference of two p-values from 9,999 permutations, at p = 0.5.
MONTE_CARLO = 0.03


def test_alpha_diversity_agrees_with_vegan(run_r):
    expected = run_r(
        """h <- diversity(x); s <- specnumber(x)
           list(shannon = h, simpson = diversity(x, "simpson"), heip = (exp(h) - 1) / (s - 1),
                richness = s, chao1 = estimateR(x)["S.chao1", ])""",
        packages=["vegan"],
        x=COUNTS,
    )
    assert_allclose(alpha_diversity(COUNTS, counts=True), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        ("bray-curtis", '"bray"'),
        ("jaccard", '"jaccard", binary = TRUE'),
        ("aitchison", '"aitchison", pseudocount = 0.5'),
        ("euclidean", '"euclidean"'),
    ],
)
def test_distances_agree_with_vegdist(run_r, metric, arguments):
    expected = run_r(f"as.matrix(vegdist(x, {arguments}))", packages=["vegan"], x=COUNTS)
    assert_allclose(distance_matrix(COUNTS, metric), expected, rtol=1e-10)


@pytest.mark.parametrize("copies", [1, 4])
def test_pcoa_agrees_with_cmdscale(run_r, copies):
    distances = distance_matrix(np.vstack([SHARES ** (1 / (k + 1)) for k in range(copies)]))
    expected = run_r(
        "s <- cmdscale(d, 3, eig = TRUE); rbind(s$points, last = s$eig[1:3] / sum(s$eig))",
        d=distances,
    ).to_numpy()
    points, shares = pcoa(distances)
    assert_allclose(points * np.sign(points[0] * expected[0]), expected[:-1], atol=1e-8)
    assert_allclose(shares, expected[-1], rtol=1e-8)


@pytest.mark.parametrize("by", ["terms", "margin"])
def test_permanova_agrees_with_adonis2(run_r, by):
    expected = run_r(
        f"""set.seed(1)
            adonis2(x ~ site + age + group, m, permutations = 9999, by = "{by}")[1:3, ]""",
        packages=["vegan"],
        x=SHARES,
        m=META,
    )
    ours = permanova(BRAY, META, marginal=by == "margin", permutations=9999)
    assert_allclose(ours[["df", "sum_of_squares", "r2", "f"]], expected.iloc[:, :4], rtol=1e-9)


def test_permanova_has_the_p_value_of_adonis2_in_equal_groups(run_r):
    meta = pd.DataFrame({"group": np.resize(list("abc"), N)})
    expected = run_r(
        "set.seed(1); adonis2(x ~ group, m, permutations = 9999)[1, ]", ["vegan"], x=SHARES, m=meta
    )
    ours = permanova(BRAY, meta, permutations=9999)
    assert_allclose(ours["p"], expected["Pr(>F)"], atol=MONTE_CARLO)


@pytest.mark.parametrize("sizes", [(10, 50), (5, 5, 10, 10, 30)])
def test_permanova_in_unequal_groups_is_close_to_f2_of_anderson(run_r, sizes):
    """F2 takes each group's scatter about its own centroid, and ours about the common one."""
    meta = pd.DataFrame({"group": np.repeat(list("abcde")[: len(sizes)], sizes)})
    expected = run_r(
        """set.seed(1); d2 <- as.matrix(d)^2; n <- nrow(d2)
           f2 <- function(g) { rows <- split(seq_len(n), g); k <- lengths(rows)
             within <- sapply(rows, function(i) sum(d2[i, i])) / (2 * k)
             (sum(d2) / (2 * n) - sum(within)) / sum((1 - k / n) * within / (k - 1)) }
           list(p = mean(replicate(9999, f2(sample(m$group))) >= f2(m$group)))""",
        d=BRAY,
        m=meta,
    )
    assert_allclose(permanova(BRAY, meta, permutations=9999)["p"], expected["p"], atol=MONTE_CARLO)


def test_restricted_permutations_agree_with_vegan(run_r):
    subject = np.arange(N) // 3
    meta = META.assign(subject=subject, between=subject % 2, within=np.arange(N) % 2)
    meta = meta.assign(site=np.arange(N) // 12, pair=np.arange(N) // 2)
    meta = meta.assign(site=meta["site"].map("s{}".format), group=np.arange(N) // 2 % 2)
    expected = run_r(
        """set.seed(1); m$subject <- factor(m$subject); d <- vegdist(x)
           test <- function(formula, ...) adonis2(formula, m, permutations = how(nperm = 9999, ...))
           list(p = c(test(d ~ site + group, blocks = factor(m$site))[2, 5],
                      test(d ~ between, within = Within("none"),
                           plots = Plots(m$subject, type = "free"))[1, 5],
                      test(d ~ within, blocks = factor(m$pair))[1, 5]))""",
        packages=["vegan"],
        x=SHARES,
        m=meta,
    )
    ours = [
        permanova(BRAY, meta[["site", "group"]], cohort=meta["site"], permutations=9999),
        permanova(BRAY, meta[["between"]], subject=subject, permutations=9999),
        permanova(BRAY, meta[["within"]], subject=np.arange(N) // 2, permutations=9999),
    ]
    assert_allclose([table["p"].iloc[-1] for table in ours], expected["p"], atol=MONTE_CARLO)


def test_dispersion_agrees_with_betadisper(run_r):
    """The p-value is that of refitting betadisper to every permutation, which permutest omits."""
    expected = run_r(
        """set.seed(1); d <- vegdist(x)
           fit <- function(g) betadisper(d, g, "centroid", bias.adjust = TRUE)
           welch <- function(g) abs(t.test(fit(g)$distances ~ g)$statistic)
           list(spread = fit(m$site)$distances, f = anova(fit(m$site))[1, 4],
                p = mean(replicate(999, welch(sample(m$group))) >= welch(m$group)))""",
        packages=["vegan"],
        x=SHARES,
        m=META,
    )
    site, group = META["site"].to_numpy(), META["group"].to_numpy()
    assert_allclose(centroid_distances(BRAY, site, np.arange(N)), expected["spread"], rtol=1e-7)
    assert dispersion_test(BRAY, site).f == pytest.approx(expected["f"].iloc[0], rel=1e-6)
    p = dispersion_test(BRAY, group, permutations=9999).p
    assert p == pytest.approx(expected["p"].iloc[0], abs=2 * MONTE_CARLO)


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_mirkat_agrees_with_its_definition_in_r(run_r, family):
    y = (META["group"] == "x") * 1.0 if family == "binomial" else META["age"].rank() % 7
    expected = run_r(
        f"""set.seed(1); null <- glm(y ~ age, {family}, m); r <- residuals(null, "response")
            centre <- diag(nrow(m)) - 1 / nrow(m); k <- -centre %*% as.matrix(d)^2 %*% centre / 2
            q <- function(r) drop(r %*% k %*% r) / (2 * summary(null)$dispersion)
            h <- tcrossprod(qr.Q(qr(cbind(1, m$age))))
            free <- diag(nrow(m)) - h; scatter <- diag(free %*% k %*% free) / diag(free)
            welch <- function(r) {{ r <- drop(free %*% r); q(r) / sum(r^2 * scatter) }}
            list(q = q(r), p = mean(replicate(9999, welch(sample(r))) >= welch(r)))""",
        d=BRAY,
        m=META.assign(y=y),
    ).iloc[0]
    ours = mirkat(BRAY, y.to_numpy(), build_design(META[["age"]]).matrix, permutations=9999)
    assert ours.statistic == pytest.approx(expected["q"], rel=1e-6)
    assert ours.p == pytest.approx(expected["p"], abs=MONTE_CARLO)


def test_distance_correlation_agrees_with_energy(run_r):
    first, second = distance_matrix(COUNTS[:, :25]), distance_matrix(COUNTS[:, 25:])
    expected = run_r(
        """set.seed(1); test <- dcor.test(as.dist(a), as.dist(b), R = 9999)
           list(dcor = test$statistic, p = test$p.value)""",
        packages=["energy"],
        a=first,
        b=second,
    ).iloc[0]
    ours = distance_correlation(first, second, permutations=9999)
    assert ours.statistic == pytest.approx(expected["dcor"], rel=1e-6)
    assert ours.p == pytest.approx(expected["p"], abs=MONTE_CARLO)


def test_coinertia_agrees_with_ade4(run_r):
    x, y = np.sqrt(COUNTS[:, :25]), np.sqrt(COUNTS[:, 25:])
    expected = run_r(
        """set.seed(1); pca <- function(table) dudi.pca(table, scale = FALSE, scannf = FALSE)
           both <- coinertia(pca(x), pca(y), scannf = FALSE, nf = 2)
           list(x = both$lX[[1]], y = both$lY[[1]], eigenvalue = both$eig[1:10], rv = both$RV,
                p = randtest(both, 9999)$pvalue)""",
        packages=["ade4"],
        x=x,
        y=y,
    )
    axes, test = coinertia(x, y), rv_test(x, y, permutations=9999)
    scores = np.c_[axes.scores[0][:, 0], axes.scores[1][:, 0]]
    sign = np.sign(scores[0, 0] * expected["x"].iloc[0])
    assert_allclose(sign * scores, expected[["x", "y"]], atol=1e-8)
    assert_allclose(axes.eigenvalues[:10], expected["eigenvalue"][:10], rtol=1e-8)
    assert test.statistic == pytest.approx(expected["rv"].iloc[0], rel=1e-6)
    assert test.p == pytest.approx(expected["p"].iloc[0], abs=MONTE_CARLO)


def test_pooled_spearman_agrees_with_metafor(run_r):
    cohort = np.arange(N) % 3
    values = COUNTS[:, np.argsort(-(COUNTS > 0).sum(axis=0))[:7]]
    expected = run_r(
        """do.call(rbind, lapply(2:7, function(j) {
             r <- sapply(0:2, function(k) cor(x[m$k == k, c(1, j)], method = "spearman")[1, 2])
             fit <- rma(measure = "ZCOR", ri = r, ni = rep(20, 3), control = list(threshold = 1e-9))
             with(fit, c(tanh(c(b, ci.lb, ci.ub)), pval)) }))""",
        packages=["metafor"],
        x=values,
        m={"k": cohort},
    ).to_numpy()
    parts = [spearman(values[cohort == k, :1], values[cohort == k, 1:]) for k in range(3)]
    ours = pool_correlations(parts, estimator="reml")
    assert_allclose(ours[["effect", "ci_low", "ci_high"]], expected[:, :3], atol=1e-6)
    assert (ours["p"] >= expected[:, 3] - 1e-6).all()
    assert_allclose(ours["p"], expected[:, 3], atol=0.05)


def test_the_command_agrees_with_r_on_real_cohorts(run_r, shared):
    counts = pd.read_csv(shared("data/crc-motus/abundance.tsv.gz"), sep="\t", index_col=0)
    meta = pd.read_csv(shared("data/crc-motus/metadata.tsv"), sep="\t", index_col=0)
    design = {"outcome": "diagnosis", "cohort": "study", "permutations": 9, "estimator": "reml"}
    result = crossbiome.diversity(counts, meta, keep_depth=True, **design)
    thinned = crossbiome.diversity(counts, meta, **design)
    assert_allclose(thinned.permanova["r2"], result.permanova["r2"])
    kept = result.alpha["sample_id"]
    expected = run_r(
        """h <- diversity(x); by <- list(m$study, m$diagnosis)
           mu <- tapply(h, by, mean); s <- tapply(h, by, sd); n <- tapply(h, by, length)
           fit <- rma(measure = "SMD", m1i = mu[, "CRC"], sd1i = s[, "CRC"], n1i = n[, "CRC"],
                      m2i = mu[, "control"], sd2i = s[, "control"], n2i = n[, "control"])
           r2 <- adonis2(x / rowSums(x) ~ study + diagnosis, m, permutations = 2, by = "terms")$R2
           list(value = c(fit$b, fit$se, fit$pval, r2[1:2]))""",
        packages=["vegan", "metafor"],
        x=counts.loc[kept],
        m=meta.loc[kept],
    )
    pooled = result.alpha_effects.query("feature == 'shannon' & method == 'smd'").iloc[-1]
    # Errors that allow for unequal scatter move the weights a little.
    assert_allclose(pooled[["effect", "se"]].astype(float), expected["value"][:2], atol=0.01)
    assert_allclose(result.permanova["r2"][:2], expected["value"][3:], rtol=1e-6)
