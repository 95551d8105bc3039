"""Meta-analysis against metafor, and against a published forest plot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crossbiome.stats.meta import leave_one_out, pool, standardised_difference
from crossbiome.stats.regression.linear import fit_linear


def cohort_effects(features=40):
    rng = np.random.default_rng(3)
    se = rng.uniform(0.05, 0.6, (8, features))
    effects = rng.normal(0.2, np.hypot(se, rng.choice([0, 0.2, 2], features)))
    effects[2:][rng.random((6, features)) < 0.3] = np.nan
    return effects, se


@pytest.mark.parametrize("estimator", ["reml", "dl"])
@pytest.mark.parametrize(("interval", "test"), [("wald", "z"), ("knapp-hartung", "knha")])
def test_pooling_agrees_with_rma(run_r, estimator, interval, test):
    effects, se = cohort_effects()
    expected = run_r(
        f"""do.call(rbind, lapply(seq_along(y), function(j) with(
              rma(y[[j]], sei = s[[j]], method = "{estimator.upper()}", test = "{test}",
                  control = list(threshold = 1e-10, maxiter = 5000, stepadj = 0.5)),
              data.frame(effect = b[1], se, ci_low = ci.lb, ci_high = ci.ub, p = pval, cohorts = k,
                         tau2, i2 = I2, cochran_q = QE, cochran_p = QEp))))""",
        packages=["metafor"],
        y=effects,
        s=se,
    )
    ours = pool(effects, se, estimator=estimator, interval=interval)
    assert_allclose(ours[expected.columns], expected, rtol=1e-4, atol=1e-6)


def test_leaving_out_agrees_with_leave1out(run_r):
    effects, se = np.array([0.1, 0.9, 0.3, -0.2, 0.5]), np.array([0.1, 0.2, 0.15, 0.3, 0.1])
    expected = run_r(
        "leave1out(rma(x$y, sei = x$s))", packages=["metafor"], x={"y": effects, "s": se}
    )
    ours = [table.loc[0, ["effect", "se", "p"]] for table in leave_one_out(effects, se)]
    assert_allclose(ours, expected[["estimate", "se", "pval"]], atol=1e-4)


def test_standardised_difference_agrees_with_escalc(run_r):
    case = np.arange(23) < 8
    y = np.random.default_rng(4).normal(size=(23, 5)) + case[:, None]
    expected = run_r(
        """a <- y[1:8, ]; b <- y[-(1:8), ]
           escalc("SMD", m1i = colMeans(a), sd1i = sapply(a, sd), n1i = rep(8, 5),
                  m2i = colMeans(b), sd2i = sapply(b, sd), n2i = rep(15, 5))""",
        packages=["metafor"],
        y=y,
    )
    effect, se = standardised_difference(fit_linear(np.c_[np.ones(23), case], y), 1)
    assert_allclose(effect, expected["yi"], rtol=1e-10)
    assert_allclose(se**2, expected["vi"], rtol=1e-10)


def test_figure_2_1_of_zuo():
    """The seven studies' intervals of viral Shannon diversity, as printed to two decimals."""
    effects = [0.27, 0.39, 0.17, 0.05, 0.58, 0.37, 0.13]
    low = np.array([-0.01, -0.05, -0.20, -0.33, 0.19, 0.02, -0.15])
    high = np.array([0.56, 0.83, 0.54, 0.43, 0.97, 0.73, 0.42])
    pooled = pool(effects, (high - low) / (2 * 1.959964)).loc[0]
    assert pooled[["effect", "ci_low"]].round(2).tolist() == [0.26, 0.13]
    # These rounded inputs give 0.392, in metafor too; the figure was pooled before rounding.
    assert pooled["ci_high"] == pytest.approx(0.40, abs=0.01)
    assert pooled["i2"] == 0
    assert pooled["cochran_p"] == pytest.approx(0.49, abs=0.02)
