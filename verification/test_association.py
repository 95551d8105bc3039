"""`associate` against R's ordinal, pscl, sandwich, lm and metafor, on the atlas1006 profiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from crossbiome import associate
from crossbiome.commands.associate.words import SHANNON
from crossbiome.stats.regression.counts import CountLikelihood
from crossbiome.stats.regression.newton import maximise
from crossbiome.stats.regression.ordinal import fit_ordinal, quantile_categories

TERMS = ["age", "sex", "nationality"]
REGIONS = ["CentralEurope", "Scandinavia", "SouthEurope", "UKIE"]
# Depth is kept, so that R sees the same counts.
OPTIONS = {"terms": TERMS, "covariates": TERMS, "keep_depth": True, "threads": 1, "cohort": "none"}


@pytest.fixture(scope="module")
def atlas(shared):
    """Counts and metadata, without gaps, and the features with 10% to 60% zeros."""
    counts = pd.read_csv(shared("data/atlas1006/abundance.tsv.gz"), sep="\t", index_col=0)
    people = pd.read_csv(shared("data/atlas1006/metadata.tsv"), sep="\t", index_col=0)
    people = people.dropna(subset=TERMS).query("nationality in @REGIONS")
    counts = counts.loc[people.index]
    sparse = counts.columns[(counts == 0).mean().between(0.1, 0.6)]
    return counts, people, counts[sparse].var().nlargest(6).index.tolist()


def baseline(atlas):
    counts, people, features = atlas
    first = people["time"] == 0
    return counts[first], people[first], features


def quintiles(counts, features):
    shares = counts[features].div(counts.sum(axis=1), axis=0)
    return pd.DataFrame(quantile_categories(shares.to_numpy()), counts.index, features)


def ours(result, table, features):
    """In R's order: by feature, part, term and level."""
    rows = result.tables[table].query("feature in @features and cohort == 'pooled'")
    rows = rows.assign(f=rows["feature"].map(features.index), t=rows["term"].map(TERMS.index))
    return rows.sort_values(["f", *rows.columns.intersection(["part"]), "t", "level"])


def test_quintiles_are_those_of_r_with_zeros_as_one_category(atlas, run_r):
    counts, _, _ = baseline(atlas)
    # A jitter removes the ties among positive values, which R would send to the lower group.
    values = counts.iloc[:800] * np.random.default_rng(0).uniform(1, 1.01, (800, counts.shape[1]))
    expected = run_r(
        "sapply(x, function(v) as.integer(factor(cut(v, c(-Inf, unique(quantile(v, 1:4/5)), Inf)"
        "))) - 1)",
        x=values,
    )
    np.testing.assert_array_equal(quantile_categories(values.to_numpy()), expected)


def test_ordinal_fit_matches_clm(atlas, run_r):
    counts, people, features = baseline(atlas)
    codes = quintiles(counts, features).iloc[:, 0]
    design = pd.get_dummies(people[TERMS], drop_first=True, dtype=float)
    expected = run_r(
        "fit <- clm(factor(y[[1]]) ~ ., data=x); cbind(coef(fit), logLik(fit), vcov(fit))",
        ["ordinal"], x=design, y=codes,
    ).to_numpy()  # fmt: skip
    fit = fit_ordinal(codes.to_numpy(), design.to_numpy())
    np.testing.assert_allclose(np.r_[fit.cutpoints, fit.coefficients], expected[:, 0], atol=1e-7)
    assert fit.log_likelihood == pytest.approx(expected[0, 1], abs=1e-7)
    np.testing.assert_allclose(fit.covariance, expected[:, 2:], rtol=1e-4, atol=1e-7)


def test_the_three_ordinal_tests_match_clm(atlas, run_r):
    counts, people, features = baseline(atlas)
    features = [*features, "Akkermansia", "Bifidobacterium"]
    expected = run_r(
        """do.call(rbind, lapply(y, function(v) { x$y <- factor(v)
          full <- clm(y ~ age + sex + nationality, data=x)
          t(sapply(c("age", "sex", "nationality"), function(term) {
            null <- clm(reformulate(setdiff(names(x), c(term, "y")), "y"), data=x)
            b <- coef(full); own <- !names(b) %in% names(coef(null))
            at <- clm(y ~ age + sex + nationality, data=x, doFit=FALSE)
            at$par <- replace(0 * b, !own, coef(null)); at$clm.nll(at); g <- c(at$clm.grad(at))
            c(lr=2 * (full$logLik - null$logLik), score=g %*% solve(at$clm.hess(at), g),
              wald=b[own] %*% solve(vcov(full)[own, own], b[own]), df=sum(own)) })) }))""",
        ["ordinal"], x=people[TERMS], y=quintiles(counts, features),
    )  # fmt: skip
    for test in ("lr", "wald", "score"):
        rows = ours(associate(counts, people, test=test, **OPTIONS), "results", features)
        np.testing.assert_allclose(rows["statistic"], expected[test], rtol=1e-4, atol=1e-6)
        p = special.chdtrc(expected["df"], expected[test])
        np.testing.assert_allclose(np.log(rows["p"]), np.log(p), rtol=1e-4, atol=1e-5)


def test_default_errors_are_the_textbook_ones_or_a_little_wider(atlas):
    counts, people, _ = baseline(atlas)
    default, plain = (
        associate(counts, people, test=test, **OPTIONS).effects for test in ("auto", "lr")
    )
    np.testing.assert_allclose(default["effect"], plain["effect"], rtol=1e-4)
    growth = (default["se"] / plain["se"]).dropna()
    assert growth.min() > 0.999
    assert growth.median() < 1.05


def test_linear_models_and_shannon_match_lm(atlas, run_r):
    counts, people, features = baseline(atlas)
    shares = counts.div(counts.sum(axis=1), axis=0)
    for model, responses in (
        ("linear", shares[features]),
        ("rank", quintiles(counts, features).assign(**{SHANNON: special.entr(shares).sum(axis=1)})),
    ):
        expected = run_r(
            """t(sapply(y, function(v) { fit <- lm(v ~ ., data=x)
              c(drop1(fit, test="F")[-1, "Pr(>F)"], coef(summary(fit))[-1, 1:2]) }))""",
            x=people[TERMS], y=responses,
        ).to_numpy()  # fmt: skip
        result = associate(counts, people, model=model, test="lr", **OPTIONS)
        names = list(responses)
        np.testing.assert_allclose(ours(result, "results", names)["p"], expected[:, :3].ravel())
        effects = ours(result, "effects", names)
        np.testing.assert_allclose(effects["effect"], expected[:, 3:8].ravel(), rtol=1e-6)
        np.testing.assert_allclose(effects["se"], expected[:, 8:].ravel(), rtol=1e-6)


@pytest.fixture(scope="module")
def two_part_counts(atlas):
    """Real people and depths, with counts whose two parts can both be estimated."""
    counts, people, _ = baseline(atlas)
    rng, depth = np.random.default_rng(0), counts.sum(axis=1).to_numpy()
    age, male = (people["age"].to_numpy() - 45) / 15, (people["sex"] == "male").to_numpy()
    table = {}
    for name, share, theta in (("low", 5e-4, 2), ("middle", 4e-3, 0.9), ("high", 2e-2, 8)):
        mean = depth * share * np.exp(0.2 * age - 0.2 * male)
        real = rng.random(len(depth)) > special.expit(-0.3 + 0.3 * age)
        table[name] = real * rng.negative_binomial(theta, theta / (theta + mean))
    table = pd.DataFrame(table, people.index)
    return table.assign(rest=depth - table.sum(axis=1)), people, list(table)


PSCL = """x$depth <- log(depth[[1]]); x$age <- x$age / 10; all <- c("age", "sex", "nationality")
fit <- function(count, zero) {function}(as.formula(paste("y ~ offset(depth) +",
  paste(count, collapse="+"), "|", paste(c(1, zero), collapse="+"))), data=x, dist="{dist}",
  reltol=1e-14)
"""
COUNT_MODELS = {
    "zip": ("zeroinfl", "poisson"), "zinb": ("zeroinfl", "negbin"),
    "hurdle-poisson": ("hurdle", "poisson"), "hurdle-nb": ("hurdle", "negbin"),
}  # fmt: skip


@pytest.mark.parametrize(
    ("model", "zeros"),
    [*((model, "both") for model in COUNT_MODELS), ("zinb", "count"), ("zinb", "constant")],
)
def test_count_models_match_pscl(two_part_counts, run_r, model, zeros):
    counts, people, features = two_part_counts
    function, dist = COUNT_MODELS[model]
    in_full, in_null = {
        "both": ("all", "setdiff(all, term)"), "count": ("all", "all"), "constant": ("c()", "c()"),
    }[zeros]  # fmt: skip
    expected = run_r(
        PSCL.format(function=function, dist=dist)
        + f"""t(sapply(y, function(v) {{ x$y <<- v; full <- fit(all, {in_full})
          ratios <- sapply(all, function(term)
            2 * (full$loglik - fit(setdiff(all, term), {in_null})$loglik))
          own <- grepl("{"_" if zeros == "both" else "count_"}[^(]", names(coef(full)))
          unit <- ifelse(grepl("age", names(coef(full))), 10, 1)
          c(ratios, (coef(full) / unit)[own], (sqrt(diag(vcov(full))) / unit)[own]) }}))""",
        ["pscl"], x=people[TERMS], y=counts[features], depth=counts.sum(axis=1),
    ).to_numpy()  # fmt: skip
    result = associate(counts, people, model=model, zeros=zeros, test="lr", **OPTIONS)
    statistic = ours(result, "results", features)["statistic"]
    np.testing.assert_allclose(statistic, expected[:, :3].ravel(), atol=1e-4)
    effects, (effect, se) = ours(result, "effects", features), np.hsplit(expected[:, 3:], 2)
    np.testing.assert_allclose(effects["effect"], effect.ravel(), atol=1e-4)
    np.testing.assert_allclose(effects["se"], se.ravel(), rtol=1e-3)


@pytest.mark.parametrize("model", ["zip", "hurdle-poisson", "hurdle-nb"])
def test_real_counts_reach_the_likelihood_ratio_of_pscl(atlas, run_r, model):
    """Here θ or a zero part often lies at infinity, where R's optimiser stops early."""
    counts, people, features = baseline(atlas)
    function, dist = COUNT_MODELS[model]
    expected = run_r(
        PSCL.format(function=function, dist=dist)
        + """sapply(y, function(v) { x$y <<- v
          2 * (fit(all[1:2], all[1:2])$loglik - fit("sex", "sex")$loglik) })""",
        ["pscl"], x=people[TERMS], y=counts[features], depth=counts.sum(axis=1),
    )  # fmt: skip
    options = OPTIONS | {"terms": "age", "covariates": "sex", "test": "lr"}
    rows = ours(associate(counts, people, model=model, **options), "results", features)
    np.testing.assert_allclose(rows["statistic"], expected.iloc[:, 0], atol=0.02)


def test_zinb_finds_maxima_as_high_as_pscl_does(shared, run_r):
    """On real counts this likelihood has several, and either program can miss the highest."""
    counts = pd.read_csv(shared("data/ibd-16s/abundance.tsv.gz"), sep="\t", index_col=0)
    counts = counts.sample(400, random_state=0)
    chosen = counts.loc[:, (counts == 0).mean().between(0.1, 0.85)].iloc[:, :30]
    depth, design = np.log(counts.sum(axis=1)), np.random.default_rng(0).normal(size=(400, 2))
    expected = run_r(
        'sapply(y, function(v) zeroinfl(v ~ ., data=x, offset=depth[[1]], dist="negbin")$loglik)',
        ["pscl"], x=design, y=chosen, depth=depth,
    ).iloc[:, 0]  # fmt: skip
    likelihood = CountLikelihood(
        chosen.to_numpy().T, design, depth.to_numpy(), hurdle=False, dispersed=True,
        zero_part="full",
    )  # fmt: skip
    found = maximise(likelihood, likelihood.start()).log_likelihood
    gain = found - special.gammaln(chosen + 1).sum().to_numpy() - expected
    assert gain.median() < 0.05
    assert (gain > -0.01).mean() >= 0.9


def test_robust_errors_match_sandwich_or_lie_above(atlas, run_r, monkeypatch):
    counts, people, _ = atlas
    features = ["Akkermansia", "Bifidobacterium", "Dialister"]
    expected = run_r(
        """unlist(lapply(y, function(v) { x$y <- factor(v)
          fit <- clm(y ~ age + sex + nationality, data=x)
          robust <- vcovCL(fit, cluster=x$subject_id, type="HC0", cadjust=FALSE)
          tail(sqrt(diag(robust)), 5) }))""",
        ["ordinal", "sandwich"], x=people[[*TERMS, "subject_id"]], y=quintiles(counts, features),
    ).iloc[:, 0]  # fmt: skip
    moderated = ours(associate(counts, people, **OPTIONS), "effects", features)["se"].to_numpy()
    np.testing.assert_allclose(moderated, expected, rtol=0.2)
    options = OPTIONS | {"test": "lr"}
    guarded = ours(associate(counts, people, **options), "effects", features)["se"].to_numpy()
    assert (guarded > expected).all()
    assert np.median(guarded / expected) < 1.1
    monkeypatch.setattr(
        "crossbiome.stats.regression.nested.guarded_variance", lambda plain, *_: plain
    )
    plain = ours(associate(counts, people, **options), "effects", features)["se"]
    np.testing.assert_allclose(plain, expected, rtol=1e-4)


def test_pooled_effects_match_metafor(atlas, run_r):
    counts, people, _ = baseline(atlas)
    result = associate(
        counts,
        people,
        terms="age",
        covariates="sex",
        cohort="nationality",
        estimator="reml",
        threads=1,
    )
    rows = result.results.query("feature == 'Bifidobacterium'").set_index("cohort")
    expected = run_r(
        "with(rma(effect * 100, sei=se * 100, data=x, control=list(threshold=1e-10)), c(b, se))",
        ["metafor"], x=rows.loc[REGIONS, ["effect", "se"]],
    )  # fmt: skip
    pooled = rows.loc["pooled", ["effect", "se"]].astype(float)
    np.testing.assert_allclose(pooled * 100, expected.iloc[:, 0], rtol=1e-4)
