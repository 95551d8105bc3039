from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from crossbiome.stats.regression.counts import CountLikelihood
from crossbiome.stats.regression.gaussian import GaussianLikelihood
from crossbiome.stats.regression.nested import TESTS, Family, NullModel
from crossbiome.stats.regression.newton import WeightedSquares, maximise
from crossbiome.stats.regression.ordinal import OrdinalLikelihood, quantile_categories
from crossbiome.stats.regression.sandwich import find_clusters

RNG = np.random.default_rng(0)
DESIGN, OFFSET = RNG.normal(size=(200, 2)), RNG.normal(size=200) / 2
COUNTS = RNG.negative_binomial(1.5, 0.1, (2, 200)) * (RNG.random((2, 200)) < 0.7)
LIKELIHOODS = {
    "ordinal": OrdinalLikelihood(quantile_categories(RNG.normal(size=(200, 2))).T, DESIGN),
    "gaussian": GaussianLikelihood(COUNTS / 10, DESIGN),
} | {
    f"hurdle={hurdle} dispersed={dispersed} {zero_part}": CountLikelihood(
        COUNTS, DESIGN, OFFSET, hurdle=hurdle, dispersed=dispersed, zero_part=zero_part
    )
    for hurdle in (False, True)
    for dispersed in (False, True)
    for zero_part in ("full", "constant", "none")
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_derivatives_match_finite_differences(name):
    likelihood, both = LIKELIHOODS[name], np.arange(2)
    at = likelihood.start() + np.random.default_rng(1).normal(size=len(likelihood.reach)) / 10
    _, gradient, information = likelihood.derivatives(at, both)
    for position, step in enumerate(np.eye(at.shape[1]) * 1e-5):
        above, below = (likelihood.derivatives(at + sign * step, both) for sign in (1, -1))
        slope, curve = ((above[i] - below[i]) / 2e-5 for i in (0, 1))
        np.testing.assert_allclose(gradient[:, position], slope, rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(information[:, position], -curve, rtol=1e-5, atol=1e-5)
    scores = likelihood.scores(at, both, np.tile(np.eye(at.shape[1]), (2, 1, 1)))
    np.testing.assert_allclose(scores.sum(axis=2), gradient, atol=1e-8)


@pytest.mark.parametrize("theta", [0.01, 3, 25, 1e4])
def test_the_negative_binomial_is_scipys(theta):
    likelihood = LIKELIHOODS["hurdle=False dispersed=True none"]
    value = likelihood.derivatives(np.array([[2, 0, 0, np.log(theta)]]), np.array([0]))[0]
    expected = stats.nbinom.logpmf(COUNTS[0], theta, theta / (theta + np.exp(2 + OFFSET)))
    assert value[0] == pytest.approx((expected + special.gammaln(COUNTS[0] + 1)).sum())


@pytest.mark.parametrize("width", [3, 40])
def test_weighted_squares_take_weights_of_either_sign(width):
    rng = np.random.default_rng(4)
    columns, weights = (
        rng.normal(size=(width, 300)),
        rng.normal([[9], [1], [-1], [-9]], 1, (4, 300)),
    )
    expected = np.einsum("in,fn,jn->fij", columns, weights, columns)
    np.testing.assert_allclose(WeightedSquares(columns)(weights), expected, atol=1e-9)


def test_a_small_separated_level_takes_few_steps(monkeypatch):
    monkeypatch.setattr("crossbiome.stats.regression.newton._ITERATIONS", 12)
    level = np.arange(800) < 13
    codes = (np.arange(800) % 8 == 0) & ~level
    likelihood = OrdinalLikelihood(codes[None], (level - level.mean())[:, None])
    best = maximise(likelihood, likelihood.start())
    assert (best.converged[0], best.diverging[0, 1]) == (True, True)


def test_underdispersed_counts_reach_the_poisson_limit():
    counts = np.random.default_rng(2).binomial(2_000_000, 0.5, (1, 200))
    poisson, dispersed = (
        maximise(likelihood, likelihood.start())
        for likelihood in (
            CountLikelihood(counts, DESIGN, 0 * OFFSET, hurdle=False, dispersed=d, zero_part="none")
            for d in (False, True)
        )
    )
    assert dispersed.converged[0]
    assert dispersed.diverging[0].tolist() == [False, False, False, True]
    assert dispersed.log_likelihood[0] == pytest.approx(poisson.log_likelihood[0], abs=1e-3)


@pytest.mark.parametrize("test", TESTS)
def test_clusters_restore_the_error_rate(test):
    rng, subject = np.random.default_rng(3), np.arange(300) // 5
    codes = quantile_categories(rng.normal(size=(60, 600))[subject] + rng.normal(size=(300, 600)))
    covariates, term = rng.normal(size=(300, 1)), (subject % 2 - 0.5)[:, None]
    null = NullModel(Family(partial(OrdinalLikelihood, codes.T)), covariates)
    clusters = find_clusters(subject, covariates, term)
    assert clusters.df == 58
    assert (null.test(term, test).p < 0.05).mean() > 0.15
    assert 0.025 < (null.test(term, test, clusters).p < 0.05).mean() < 0.07


def test_a_small_level_that_lacks_a_rare_feature_is_no_discovery():
    """The plain sandwich gives this p < 1e-4, although it happens by chance one time in eight."""
    subject = np.arange(1200) // 3
    codes, term = (subject >= 360)[None].astype(int), ((subject < 20) - 0.05)[:, None]
    null = NullModel(Family(partial(OrdinalLikelihood, codes)), term[:, :0])
    assert null.test(term, "score", find_clusters(subject, term[:, :0], term)).p[0] > 0.05
