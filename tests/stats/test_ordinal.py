import numpy as np
import pytest

from crossbiome.stats.regression.ordinal import (
    cumulative_probabilities,
    fit_ordinal,
    quantile_categories,
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(3000, 3))
    return quantile_categories(design @ [0.8, -0.4, 0] + rng.logistic(size=3000)), design


@pytest.mark.parametrize(
    ("zeros", "sizes"),
    [(0, [20] * 5), (10, [20] * 5), (30, [30, 10, 20, 20, 20]), (70, [70, 10, 20]), (95, [95, 5])],
)
def test_zeros_form_one_category(zeros, sizes):
    values = np.r_[np.zeros(zeros), np.arange(1.0, 101 - zeros)]
    assert np.bincount(quantile_categories(values[::-1, None])[:, 0]).tolist() == sizes


def test_ties_stay_together_despite_rounding_and_at_the_top():
    depth = np.arange(1, 101) * 7.0
    assert not quantile_categories(0.1 * depth * (1 / depth)).any()
    assert np.bincount(quantile_categories(np.r_[0, np.ones(99)])).tolist() == [1, 99]


def test_effects_are_recovered_and_probabilities_give_the_likelihood(data):
    codes, design = data
    fit = fit_ordinal(codes, design)
    assert (np.abs(fit.coefficients - [0.8, -0.4, 0]) < 3 * fit.se).all()
    chances = np.diff(cumulative_probabilities(fit, design))[np.arange(len(codes)), codes]
    assert np.log(chances).sum() == pytest.approx(fit.log_likelihood, abs=1e-6)


def test_two_categories_give_the_odds_ratio_of_the_table():
    exposed, codes = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [30, 10, 15, 25], axis=1)
    fit = fit_ordinal(codes, exposed[:, None])
    assert fit.coefficients[0] == pytest.approx(np.log(5))
    assert fit.se[0] == pytest.approx(np.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 25), rel=1e-4)


def test_a_warm_start_and_odd_units_change_nothing(data):
    codes, design = data
    fit = fit_ordinal(codes, design)
    warm = fit_ordinal(codes, design, start=fit_ordinal(codes, design[:, :2]))
    np.testing.assert_allclose(warm.coefficients, fit.coefficients, atol=1e-8)
    units = np.array([1e-4, 1e5, 1])
    moved = fit_ordinal(codes, design * units + [0, 0, 2020])
    np.testing.assert_allclose(moved.coefficients * units, fit.coefficients, atol=1e-7)


def test_separation_spares_the_other_coefficients(data):
    codes, design = data
    few = np.isin(np.arange(len(codes)), np.flatnonzero(codes == 0)[:4])
    fit = fit_ordinal(codes, np.column_stack([design, few]))
    assert (fit.status, fit.converged) == ("separation", True)
    assert fit.diverging.tolist() == [False, False, False, True]
    rest = fit_ordinal(codes[~few], design[~few])
    np.testing.assert_allclose(fit.coefficients[:3], rest.coefficients, atol=1e-6)


def test_impossible_fits_say_why(data):
    codes, design = data
    repeated = fit_ordinal(codes, np.column_stack([design, design[:, 0] + 1]))
    assert (repeated.status, repeated.converged) == ("cannot be told from other terms", False)
    assert fit_ordinal(0 * codes, design).status == "no variation"
