"""Least squares, the random-intercept model and p-value corrections against R."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.design import build_design
from crossbiome.stats.regression.linear import fit_linear


def repeated_measures():
    """Unequal repeats; subject variances from none to dominant; half the responses have gaps."""
    rng = np.random.default_rng(1)
    subject = np.repeat(np.arange(40), rng.integers(1, 8, 40))
    n = len(subject)
    meta = pd.DataFrame(
        {
            "group": rng.choice(["a", "b", "c"], 40)[subject],
            "year": 2015 + rng.uniform(0, 3, n),
            "subject": subject,
        }
    )
    scales = np.tile([0, 0, 0.3, 1, 5, 30], 2)
    y = rng.normal(size=(n, 12)) + rng.normal(size=(40, 12))[subject] * scales
    y[:, 6:][rng.random((n, 6)) < 0.3] = np.nan
    return meta, y


def test_least_squares_agrees_with_lm_on_a_formula(run_r):
    meta, y = repeated_measures()
    expected = run_r(
        """do.call(rbind, lapply(y, function(v)
             unname(coef(summary(lm(v ~ group * log(year), m))))))""",
        m=meta,
        y=y,
    ).to_numpy()
    fit = fit_linear(build_design(meta, "group * log(year)").matrix, y)
    for ours, column in [(fit.coef, 0), (fit.se, 1), (fit.p, 3)]:
        assert_allclose(ours.T.ravel(), expected[:, column], rtol=1e-6)


def test_random_intercept_agrees_with_lmertest(run_r):
    meta, y = repeated_measures()
    expected = run_r(
        """do.call(rbind, lapply(y, function(v) unname(coef(summary(
             lmer(v ~ group + year + (1 | subject), cbind(m, v = v)))))))""",
        packages=["lmerTest"],
        m=meta,
        y=y,
    ).to_numpy()
    fit = fit_mixed(build_design(meta[["group", "year"]]).matrix, y, meta["subject"].to_numpy())
    # The tolerances are those of lme4's optimiser and lmerTest's numerical Hessian.
    assert_allclose(fit.coef.T.ravel(), expected[:, 0], rtol=1e-3, atol=1e-5)
    assert_allclose(fit.se.T.ravel(), expected[:, 1], rtol=1e-4)
    assert_allclose(fit.df.T.ravel(), expected[:, 2], rtol=5e-3)
    assert_allclose(fit.p.T.ravel(), expected[:, 4], atol=1e-4)


def test_corrections_agree_with_p_adjust(run_r):
    p = np.random.default_rng(2).random(200).round(2) ** 4
    p[::17] = np.nan
    expected = run_r('list(bh = p.adjust(x$p, "BH"), holm = p.adjust(x$p, "holm"))', x={"p": p})
    for method in expected:
        assert_allclose(adjust_p(p, method), expected[method], rtol=1e-12)
