from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from crossbiome.stats.differential.ancombc import ancombc, ancombc2, estimate_bias
from crossbiome.stats.differential.lefse import kruskal_wallis
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.differential.robust import robust_regression
from crossbiome.stats.differential.ttest import ttest
from crossbiome.stats.differential.two_part import joint_p, part_weights, two_part
from crossbiome.stats.differential.wilcoxon import robust_wilcoxon, wilcoxon
from crossbiome.stats.size_factors import css_factors, positive_ratio_factors, tmm_factors

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def design(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def part(position, values, design, subject):
    """One test of `two_part`, on values that need no thinning."""
    logs = np.log(np.where(values > 0, values, 1))
    level = np.zeros(len(values))
    return two_part((values > 0).astype(float), logs, design, subject, level)[position].tests()


prevalence_test, abundance_test, overall_test = (partial(part, position) for position in range(3))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_weighted_ranks_are_those_of_repeated_rows(rng):
    values, weights = rng.poisson(2, (30, 5)).astype(float), rng.integers(1, 4, 30)
    repeated = np.repeat(values, weights, axis=0)
    n = len(repeated)
    assert_allclose(centred_ranks(repeated), (2 * stats.rankdata(repeated, axis=0) - n - 1) / n)
    weighted = np.repeat(centred_ranks(values, weights), weights, axis=0)
    assert_allclose(weighted, centred_ranks(repeated), atol=1e-14)


def test_classic_tests_match_scipy(rng):
    values, classes = rng.poisson(2, (60, 8)).astype(float), np.arange(60) % 3
    case = classes == 0
    groups = values[case], values[~case]
    assert_allclose(wilcoxon(values, design(case)).p, stats.mannwhitneyu(*groups).pvalue)
    assert_allclose(ttest(values, design(case)).p, stats.ttest_ind(*groups, equal_var=False).pvalue)
    three = stats.kruskal(*(values[classes == code] for code in range(3)))
    assert_allclose(kruskal_wallis(values, classes), three.pvalue)


def test_wilcoxon_effect_is_a_log_odds_ratio(rng):
    case = np.arange(400) % 2
    found = wilcoxon(rng.logistic(size=(400, 300)) + 0.5 * case[:, None], design(case))
    assert found.effect.mean() == pytest.approx(0.5, abs=0.03)
    assert found.effect.std() == pytest.approx(found.se.mean(), rel=0.15)


def test_a_covariate_removes_a_confounded_difference(rng):
    age = rng.normal(size=200)
    case = age + rng.normal(size=200) > 0
    values = age[:, None] + rng.normal(size=(200, 300))
    assert (wilcoxon(values, design(case)).p < 0.05).mean() > 0.9
    assert (wilcoxon(values, design(age, case)).p < 0.05).mean() < 0.1


def test_rare_features_in_lopsided_groups_keep_their_error_rate(rng):
    case, values = np.arange(200) < 15, (rng.random((200, 20_000)) < 0.02).astype(float)
    assert (wilcoxon(values, design(case)).p < 0.001).mean() > 0.003
    assert (wilcoxon(values, design(case), allow_for_skew=True).p < 0.001).mean() < 0.002


def test_a_small_group_with_fewer_samples_a_subject(rng):
    subject = np.repeat(np.arange(100), [1] * 30 + [8] * 70)
    found = wilcoxon(rng.normal(size=(len(subject), 2000)), design(subject < 30), subject)
    assert (found.p < 0.05).mean() < 0.07


@pytest.mark.parametrize(
    "test", [wilcoxon, ttest, ancombc, prevalence_test, abundance_test, overall_test]
)
@pytest.mark.parametrize("within", [False, True])
def test_repeated_samples_keep_the_error_rate(test, within, rng):
    subject = np.repeat(np.arange(40), 6)
    case = subject % 2
    if within:  # a few subjects change class; most do not
        case = np.where(subject < 6, np.arange(240) % 2, case)
    counts = rng.poisson(
        np.exp(2 * rng.normal(size=(40, 400)) + 1)[subject] * rng.lognormal(0, 0.3, (240, 400))
    )
    p = test(counts.astype(float), design(case), subject).p
    assert np.isfinite(p).mean() > 0.9
    assert np.mean(p < 0.05) < 0.085


@pytest.mark.parametrize("test", [wilcoxon, ttest])
def test_pairs_gain_power(test, rng):
    subject, case = np.repeat(np.arange(30), 2), np.arange(60) % 2
    values = 3 * rng.normal(size=(30, 100))[subject] + rng.normal(size=(60, 100)) + case[:, None]
    assert (test(values, design(case)).p < 0.05).mean() < 0.3
    assert (test(values, design(case), subject).p < 0.05).mean() > 0.8


@pytest.mark.parametrize(
    ("test", "base"),
    [(ancombc, np.e), (ancombc2, np.e), (lambda x, d: abundance_test(x, d, np.arange(200)), 2)],
)
def test_a_shift_of_all_features_is_no_effect(test, base, rng):
    case = np.arange(200) % 2
    counts = rng.lognormal(7, 0.3, (200, 80)) * np.where(case, 0.4, 1)[:, None]
    counts[case == 1, :4] *= 4
    fold = base ** test(np.rint(counts), design(case)).effect
    assert_allclose(fold, [4] * 4 + [1] * 76, rtol=0.2)


def test_features_that_move_together_keep_the_error_rate(rng):
    """Most follow one factor, so their median does too; the steady rest move against it."""
    loadings, noise = np.repeat([1, -0.1], [40, 20]), np.repeat([0.5, 0.1], [40, 20])
    p = []
    for _ in range(150):
        logs = rng.normal(size=(40, 1)) * loadings + rng.normal(size=(40, 60)) * noise
        p.append(abundance_test(np.exp(logs), design(np.arange(40) % 2), np.arange(40)).p[40:])
    assert np.mean(np.array(p) < 0.05) < 0.09


def test_skewed_abundances_in_a_small_group_keep_the_error_rate(rng):
    values = np.exp(-rng.exponential(size=(60, 20_000)))
    p = abundance_test(values, design(np.arange(60) < 4), np.arange(60)).p
    assert np.mean(p < 0.001) < 0.0015


def test_bias_does_not_depend_on_the_order_of_features(rng):
    effects, variances, order = rng.normal(size=50), rng.lognormal(size=50), rng.permutation(50)
    assert_allclose(
        estimate_bias(effects, variances), estimate_bias(effects[order], variances[order])
    )


@pytest.mark.parametrize("test", [robust_regression, robust_wilcoxon])
@pytest.mark.parametrize("visits", [1, 3])
def test_a_small_group_with_more_scatter_keeps_the_error_rate(test, visits, rng):
    subject = np.repeat(np.arange(48), visits)
    case = subject < 8
    values = rng.normal(size=(48, 4000))[subject] * np.where(case, 2, 1)[:, None]
    values += rng.normal(0, 0.3, values.shape)
    p = test(values, design(case), subject).tests().p
    assert np.mean(p < 0.05) < 0.065
    assert np.mean(p < 0.005) < 0.009


def test_equal_groups_keep_the_usual_tests(rng):
    values, columns, subject = rng.normal(size=(20, 5)), design(np.arange(20) % 2), np.arange(20)
    students = stats.ttest_ind(values[::2], values[1::2]).pvalue
    assert_allclose(robust_regression(values, columns, subject).tests().p, students)
    assert_allclose(
        robust_wilcoxon(values, columns, subject).tests().p, wilcoxon(values, columns).p
    )


def test_joined_parts_keep_the_error_rate_and_favour_the_part_that_differs(rng):
    z = rng.normal(size=(2, 40_000))
    z = np.vstack([z, z.sum(axis=0) / 2**0.5])
    p = joint_p(2 * stats.norm.sf(abs(z)), part_weights(z))
    assert np.mean(p < 0.05) < 0.06
    assert np.mean(p < 0.001) < 0.0014
    z = z[:, :300] + np.outer([0, 4, 4 / 2**0.5], np.arange(300) < 20)
    weights = part_weights(z)
    assert (weights[1] > 0.6 * weights.sum(axis=0)).all()


def test_size_factors_see_through_one_dominant_feature(rng):
    depth = np.array([1.0, 2, 4, 1])
    counts = depth[:, None] * rng.integers(10, 1000, 100)
    counts[3, counts[3].argmax()] *= 100
    tmm = tmm_factors(counts) * counts.sum(axis=1)
    for sizes in tmm, css_factors(counts), positive_ratio_factors(counts):
        assert_allclose(sizes / sizes[0], depth, rtol=0.05)


@pytest.mark.parametrize("test", [wilcoxon, prevalence_test, abundance_test, overall_test])
def test_two_subjects_who_change_class_do_not_decide_everything(test, rng):
    subject = np.r_[0, 0, 1, 1, 2:100]
    case = np.arange(len(subject)) % 2
    values = rng.lognormal(size=(102, 3000)) * (rng.random((102, 3000)) < 0.5)
    values[:, :100] *= np.where(case, 8, rng.random((100, 102)) < 0.4).T
    p = test(values, design(case), subject).p
    assert np.mean(p[100:] < 0.001) < 0.005
    assert np.mean(p[:100] < 0.05) > 0.7


def test_a_precise_feature_keeps_its_small_error_among_noisy_ones():
    random = np.random.default_rng(0)
    values = random.normal(size=(200, 100)) * np.r_[0.3, random.uniform(1, 4, 99)]
    design = np.column_stack([np.ones(200), np.arange(200) % 2])
    fit = robust_regression(values, design, np.arange(200))
    assert fit.tests().se[0] < 1.5 * fit.usual.se[0]
