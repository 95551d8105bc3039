import numpy as np
import pytest
from numpy.testing import assert_allclose

from crossbiome.stats.meta import leave_one_out, pool


@pytest.mark.parametrize("estimator", ["reml", "dl"])
def test_equal_errors_have_a_closed_form(estimator):
    effects = np.random.default_rng(0).normal(size=(6, 50))
    pooled = pool(effects, np.full_like(effects, 0.9), estimator=estimator)
    assert_allclose(pooled["effect"], effects.mean(axis=0))
    assert_allclose(pooled["tau2"], np.maximum(effects.var(axis=0, ddof=1) - 0.81, 0), atol=1e-5)


@pytest.mark.parametrize("interval", ["wald", "knapp-hartung"])
def test_one_cohort_passes_through_and_none_gives_nothing(interval):
    pooled = pool([[0.5, np.nan], [np.nan, 1.0]], [[0.2, 0.1], [0.1, 0.0]], interval=interval)
    assert pooled["cohorts"].tolist() == [1, 0]
    assert_allclose(pooled.loc[0, ["effect", "se", "p"]], [0.5, 0.2, 0.0124193], rtol=1e-4)
    assert pooled.loc[0, ["tau2", "i2", "cochran_p"]].isna().all()
    assert pooled.drop(columns="cohorts").loc[1].isna().all()


def test_units_do_not_matter():
    effects, se = np.array([0.1, 0.9, 0.3]), np.array([0.1, 0.2, 0.3])
    tiny = pool(effects * 1e-9, se * 1e-9)
    assert_allclose(tiny[["p", "i2"]], pool(effects, se)[["p", "i2"]], rtol=1e-4)


def test_leaving_out_the_outlier():
    tables = leave_one_out([0.1, 0.1, 5.0], [0.1, 0.1, 0.1])
    assert_allclose([table.loc[0, "effect"] for table in tables], [2.55, 2.55, 0.1])
