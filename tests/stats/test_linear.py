import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.regression.linear import fit_linear, independent_columns

GROUP = np.repeat([0.0, 1.0], 12)
DESIGN = np.c_[np.ones(24), GROUP]
PAIRS = np.arange(24) // 2
NOISE = np.random.default_rng(0).normal(size=(24, 4))


def test_two_groups_give_the_t_test():
    y = NOISE.copy()
    y[:3, 1] = np.nan
    expected = stats.ttest_ind(y[12:], y[:12], nan_policy="omit")
    fit = fit_linear(DESIGN, y)
    assert_allclose(fit.p[1], expected.pvalue)
    assert_allclose(fit.interval[0][1], expected.confidence_interval().low)
    assert fit.n.tolist() == [24, 21, 24, 24]


@pytest.mark.parametrize("fitter", [fit_linear, lambda x, y: fit_mixed(x, y, PAIRS)])
def test_unfittable_responses_keep_their_place_with_a_reason(fitter):
    y = np.c_[NOISE, np.full(24, np.nan)]
    y[:, 1] = 7
    y[:12, 2] = np.nan
    y[1:, 3] = np.nan
    fit = fitter(DESIGN, y)
    assert fit.status(1).tolist() == [
        "",
        "no variation",
        "cannot be told from other terms",
        "too few samples",
        "too few samples",
    ]
    assert np.isnan(fit.p[1]).tolist() == [False, True, True, True, True]
    assert fitter(DESIGN, y[:, [1]]).status(1).tolist() == ["no variation"]


@pytest.mark.parametrize("fitter", [fit_linear, lambda x, y: fit_mixed(x, y, PAIRS)])
def test_a_redundant_covariate_does_not_spoil_the_others(fitter):
    assert_allclose(fitter(np.c_[DESIGN, np.zeros(24)], NOISE).p[1], fitter(DESIGN, NOISE).p[1])


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_repeats_add_no_evidence(jitter):
    y = NOISE[PAIRS] + jitter * NOISE
    means = (y[::2] + y[1::2]) / 2
    expected = stats.ttest_ind(means[6:], means[:6]).pvalue
    assert_allclose(fit_mixed(DESIGN, y, PAIRS).p[1], expected, rtol=1e-3)


def test_a_change_within_subjects_gives_the_paired_test():
    subject = np.tile(np.arange(12), 2)
    y = 3 * NOISE[subject] + NOISE[::-1]
    assert_allclose(fit_mixed(DESIGN, y, subject).p[1], stats.ttest_rel(y[12:], y[:12])[1], 1e-3)


def test_one_subject_in_each_group_is_no_test():
    assert np.isnan(fit_mixed(DESIGN, NOISE, GROUP).p[1]).all()


def test_independent_columns_keep_the_first_of_those_that_repeat():
    a, b, c = np.random.default_rng(0).normal(size=(3, 20))
    design = np.column_stack([0 * a, a, 1e9 * b, a - b, 1e-9 * c, c])
    assert independent_columns(design) == [1, 2, 4]
    assert independent_columns(design[:2]) == [1, 2]
