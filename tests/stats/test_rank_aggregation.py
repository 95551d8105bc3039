import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from crossbiome.errors import InputError
from crossbiome.stats.rank_aggregation import (
    RANK_METHODS,
    _truncated_normal,
    aggregate_ranks,
    latent_means,
)
from tests.published_ranks import published_scores


def agreeing(samples, models, noise=0.5):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=samples)
    return truth, truth[:, None] + rng.normal(0, noise, (samples, models))


@pytest.mark.parametrize("method", RANK_METHODS)
def test_higher_means_case_in_any_row_order(method):
    truth, predictions = agreeing(60, 5)
    predictions = np.r_[predictions, predictions[:2]].round(1)
    score = aggregate_ranks(predictions, method)
    assert 0 < score.min() < score.max() < 1
    assert stats.spearmanr(score[:60], truth).statistic > 0.9
    assert_array_equal(score[60:], score[:2])
    assert_array_equal(aggregate_ranks(predictions[::-1], method)[::-1], score)


@pytest.mark.parametrize("method", ["mean", "geometric", "stuart", "rra"])
@pytest.mark.parametrize("models", [1, 40])
def test_unanimous_models_keep_their_order(method, models):
    predictions = np.tile(np.arange(200.0)[:, None], models)
    score = aggregate_ranks(predictions, method)
    assert_allclose(score, (np.arange(200) + 0.5) / 200)


@pytest.mark.parametrize("method", RANK_METHODS)
def test_nothing_to_order(method):
    assert_array_equal(aggregate_ranks(np.ones((4, 3)), method), 0.5)
    assert_array_equal(aggregate_ranks(np.ones((1, 3)), method), 0.5)
    with pytest.raises(InputError, match="finite"):
        aggregate_ranks(np.array([[np.nan], [1]]), method)


def test_stuart_with_forty_models_equals_exact_arithmetic():
    _, predictions = agreeing(12, 40)
    exact = []
    for row in np.sort(stats.rankdata(-predictions, "min", axis=0), axis=1):
        volumes = [Fraction(1)]
        for k in range(1, 41):
            r = Fraction(int(row[-k]), 12)
            terms = (-volumes[k - i] * (-r) ** i / math.factorial(i) for i in range(1, k + 1))
            volumes.append(sum(terms))
        exact.append(float(math.factorial(40) * volumes[-1]))
    assert_allclose(published_scores(predictions, "stuart"), exact, rtol=1e-10)


@pytest.mark.parametrize("bounds", [(-0.3, 0.9), (-1, 3), (2, 2.3), (1, 3), (-np.inf, -6)])
def test_truncated_normal_draws(bounds):
    rng = np.random.default_rng(0)
    draws = [_truncated_normal(*map(float, bounds), rng) for _ in range(3000)]
    assert stats.kstest(draws, stats.truncnorm(*bounds).cdf).pvalue > 0.001


def test_barc_finds_the_posterior_that_rejection_from_the_prior_does():
    rng = np.random.default_rng(0)
    mu = rng.normal(size=(400_000, 3)) * np.sqrt(3 / rng.chisquare(3, (400_000, 1)))
    a, b = mu.T + rng.normal(size=(2, *mu.T.shape))
    kept = mu[(a[0] > a[1]) & (a[1] > a[2]) & (b[1] > b[0]) & (b[1] > b[2])]
    ours = latent_means(np.array([[1, 2], [2, 1], [3, 2]]), 0, iterations=20_000)
    assert_allclose(ours - ours.mean(), kept.mean(axis=0) - kept.mean(), atol=0.04)
