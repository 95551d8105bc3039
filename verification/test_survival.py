"""Concordance, Kaplan-Meier and the Cox fits against R's survival."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from crossbiome.models.coxboost import CoxBoost
from crossbiome.stats.concordance import kaplan_meier, weighted_concordance
from crossbiome.stats.regression.cox import non_negative_cox


@pytest.fixture
def patients():
    """With tied times, tied values and correlated features."""
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(150, 3)) + rng.normal(size=(150, 1)), columns=[*"abc"])
    d = d.round(1).assign(cohort=np.arange(150) % 3, w=rng.uniform(0.2, 3, 150))
    d["time"] = np.ceil(rng.exponential(8 * np.exp(0.5 * d.b - 0.7 * d.a - 0.3 * d.c + d.cohort)))
    return d.assign(event=(rng.random(150) < 0.7).astype(int))


def test_concordance(run_r, patients):
    d = patients
    expected = run_r(
        """c(concordance(Surv(time, event) ~ a, d, reverse = TRUE)$concordance,
             concordance(Surv(time, event) ~ a, d, reverse = TRUE, weights = w)$concordance)""",
        packages=["survival"],
        d=d,
    )
    ours = weighted_concordance(d.time, d.event, d.a, np.c_[np.ones(150), d.w])
    assert_allclose(ours, expected.iloc[:, 0], rtol=1e-12)


def test_kaplan_meier(run_r, patients):
    expected = run_r(
        "with(survfit(Surv(time, event) ~ 1, d), cbind(time, surv, n.risk, n.event))",
        packages=["survival"],
        d=patients,
    )
    assert_allclose(np.column_stack(kaplan_meier(patients.time, patients.event)), expected)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("stratified", [False, True])
def test_boosting_converges_to_coxph(run_r, patients, ties, stratified):
    d, strata = patients, "+ strata(cohort)" if stratified else ""
    expected = run_r(
        f"coef(coxph(Surv(time, event) ~ a + b + c {strata}, d, ties = '{ties}'))",
        packages=["survival"],
        d=d,
    )
    model = CoxBoost(3000, ties=ties)
    model.fit(d[[*"abc"]], d[["time", "event"]], d.cohort if stratified else None)
    assert_allclose(model.coef_, expected.iloc[:, 0], atol=1e-6)


def test_first_step_is_the_penalised_score_step(run_r, patients):
    d = patients
    expected = run_r(
        """t(sapply(c("a", "b", "c"), function(j) {
             fit <- coxph(Surv(d$time, d$event) ~ scale(d[[j]]), iter.max = 0)
             u <- sum(residuals(fit, "score")); i <- 1 / fit$var + 9 * sum(d$event)
             c(gain = u^2 / i, step = u / i / sd(d[[j]]))}))""",
        packages=["survival"],
        d=d,
    )
    step = expected.step.where(expected.gain == expected.gain.max(), 0)
    assert_allclose(CoxBoost(1).fit(d[[*"abc"]], d[["time", "event"]]).coef_, step, atol=1e-10)


def test_non_negative_fit_is_coxph_without_the_negative_term(run_r, patients):
    d = patients
    expected = run_r(
        "coef(coxph(Surv(time, event) ~ a + c + strata(cohort), d))", packages=["survival"], d=d
    ).iloc[:, 0]
    ours = non_negative_cox(d[[*"abc"]].values, d[["time", "event"]].values, d.cohort.values)
    assert_allclose(ours, [expected["a"], 0, expected["c"]], atol=1e-4)


def test_real_tumours(run_r, shared):
    genes = pd.read_csv(shared("data/ovarian/expression.tsv.gz"), sep="\t", index_col=0).iloc[:, :4]
    sheet = pd.read_csv(shared("data/ovarian/metadata.tsv"), sep="\t", index_col=0)
    d = genes.set_axis([*"abce"], axis=1).join(sheet[["time", "event", "study"]])
    expected = run_r(
        """fit <- coxph(Surv(time, event) ~ a + b + c + e + strata(study), d)
           c(coef(fit), concordance(Surv(time, event) ~ a, d, reverse = TRUE)$concordance)""",
        packages=["survival"],
        d=d,
    )
    coef = CoxBoost(3000).fit(d[[*"abce"]], d[["time", "event"]], d.study).coef_
    ours = np.r_[coef, weighted_concordance(d.time, d.event, d.a, np.ones((len(d), 1)))]
    assert_allclose(ours, expected.iloc[:, 0], atol=1e-6)
