import numpy as np
import pytest
from scipy import special, stats

from crossbiome.stats.hardy_weinberg import hardy_weinberg_p
from crossbiome.stats.quadratic_forms import ratio_deviates
from crossbiome.stats.regression.ordinal import cumulative_probabilities, fit_ordinal
from crossbiome.stats.regression.ordinal_score import ScoreModel


def null_model(codes, design):
    cumulative = cumulative_probabilities(fit_ordinal(codes, design), design)
    return ScoreModel(codes, cumulative, design.astype(np.float32))


def scored(model, candidates):
    centred = (candidates - candidates.mean(axis=1, keepdims=True)).astype(np.float32)
    return model.test(centred, centred @ model.residuals)


@pytest.mark.parametrize("carrying_cases", [6, 9, 14])
def test_a_rare_allele_and_a_rare_outcome_give_fishers_mid_p(carrying_cases):
    """The normal approximation is wrong here by up to twenty orders of magnitude."""
    people, cases, carriers = 4000, 120, 30
    codes = (np.arange(people) < cases).astype(int)
    g = np.zeros((1, people))
    g[0, :carrying_cases] = g[0, carrying_cases - carriers :] = 1
    _, z = scored(null_model(codes, np.empty((people, 0))), g)
    law = stats.hypergeom(people, cases, carriers)
    exact = law.sf(carrying_cases) + law.pmf(carrying_cases) / 2
    assert np.log(2 * special.ndtr(-z[0])) == pytest.approx(np.log(exact), rel=0.05)


def test_null_p_values_are_uniform_and_flipping_the_allele_flips_z():
    random = np.random.default_rng(0)
    design = random.normal(size=(600, 3))
    found = []
    for _ in range(30):
        codes = np.digitize(design[:, 0] + random.logistic(size=600), [1, 2, 3])
        model = null_model(codes, design)
        candidates = random.binomial(2, special.expit(design[:, 0] - 3), (200, 600))
        found.append(scored(model, candidates)[1])
    assert np.std(found) == pytest.approx(1, abs=0.03)
    assert (np.abs(found) > 2.576).mean() == pytest.approx(0.01, abs=0.004)
    np.testing.assert_allclose(scored(model, 2 - candidates)[1], -found[-1], atol=1e-3)


def test_a_separated_level_counts_for_nothing():
    random = np.random.default_rng(1)
    apart = np.arange(500) < 60
    codes = np.where(apart, 0, random.integers(3, size=500))
    design = np.column_stack([apart - apart.mean(), random.normal(size=500)])
    candidates = np.vstack([random.binomial(2, 0.3, (5, 500)), apart * (np.arange(500) % 2)])
    _, z = scored(null_model(codes, design), candidates)
    _, without = scored(null_model(codes[~apart], design[~apart, 1:]), candidates[:5, ~apart])
    np.testing.assert_allclose(z[:5], without, atol=2e-3)
    assert np.isnan(z[5])


def test_a_ratio_of_chi_squares_follows_the_beta_law():
    ratios, deviates = ratio_deviates(np.r_[np.ones(5), np.zeros(200)])
    at = np.array([0.01, 0.05, 0.2, 0.4])
    found = special.log_ndtr(-np.interp(at, ratios, deviates))
    np.testing.assert_allclose(found, stats.beta(2.5, 100).logsf(at), atol=0.06)


def test_hardy_weinberg_by_hand():
    # Two people with two rare alleles: both heterozygous in 4 of the 6 arrangements.
    p = hardy_weinberg_p(np.array([[1, 0, 1], [0, 2, 0], [5, 0, 0], [0, 0, 0]]))
    np.testing.assert_allclose(p, [1 / 3, 1, 1, 1])
