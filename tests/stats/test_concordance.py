import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from crossbiome.stats.concordance import kaplan_meier, weighted_concordance


def test_concordance_equals_a_count_of_all_pairs():
    rng = np.random.default_rng(0)
    time, risk = rng.integers(12, size=(2, 80))
    died, weights = rng.random(80) < 0.6, rng.poisson(1, (80, 5))
    earlier = died[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~died))
    right = (1 + np.sign(risk[:, None] - risk)) / 2
    expected = [w @ (earlier * right) @ w / (w @ earlier @ w) for w in weights.T]
    assert_allclose(weighted_concordance(time, died, risk, weights), expected)


def test_concordance_is_undefined_without_a_comparable_pair():
    for time, event in ([1, 2], [0, 0]), ([1, 1], [1, 1]), ([1, 2], [0, 1]):
        assert np.isnan(weighted_concordance(time, event, [0, 1], np.ones((2, 1))))


def test_kaplan_meier_by_hand():
    curve = kaplan_meier(np.array([3, 1, 2, 2, 4]), np.array([1, 1, 0, 1, 0]))
    assert_array_equal(curve.at_risk, [5, 4, 2, 1])
    assert_allclose(curve.survival, [0.8, 0.6, 0.3, 0.3])
