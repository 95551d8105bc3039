import numpy as np
import pytest

from crossbiome.stats.knockoff_filter import (
    aggregate_repeats,
    fewest_discoveries,
    knockoff_e_values,
    knockoff_threshold,
)


@pytest.mark.parametrize("plus", [True, False])
def test_threshold_is_the_least_that_meets_its_definition(plus):
    rng = np.random.default_rng(0)
    for _ in range(100):
        w = rng.integers(-4, 12, rng.integers(1, 30)).astype(float)
        meeting = [t for t in abs(w[w != 0]) if (plus + sum(w <= -t)) / max(1, sum(w >= t)) <= 0.25]
        assert knockoff_threshold(w, 0.25, plus=plus) == min(meeting, default=np.inf)


def test_zeros_are_never_selected():
    w = np.array([3.0, 2, 1, 1, 1, 0, 0])
    assert knockoff_threshold(w, 0.9) == 1
    assert (knockoff_e_values(w, 0.9) > 0).tolist() == [True] * 5 + [False] * 2
    assert not knockoff_e_values(np.zeros(4), 0.1).any()


@pytest.mark.parametrize("signals", [0, 8, 30])
def test_null_e_values_have_a_mean_sum_of_at_most_the_number_of_features(signals):
    """Exactly, over every pattern of signs of ten null features among the signals."""
    sizes = np.random.default_rng(signals).permutation(10 + signals) + 1.0
    sums = []
    for pattern in range(1 << 10):
        signs = np.r_[np.where(pattern >> np.arange(10) & 1, 1, -1), np.ones(signals)]
        sums.append(knockoff_e_values(sizes * signs, 0.1)[:10].sum())
    assert 0.5 * len(sizes) < np.mean(sums) <= len(sizes)


@pytest.mark.parametrize("fdr", [0.05, 0.1, 0.2, 0.3])
def test_unanimous_features_are_selected_from_the_fewest_on(fdr):
    fewest = fewest_discoveries(fdr)
    for count, expected in ((fewest, fewest), (fewest - 1, 0)):
        w = np.r_[np.full(count, 5.0), -np.ones(49 - count)]
        _, q = aggregate_repeats(np.tile(w, (7, 1)), fdr)
        assert (q <= fdr).sum() == expected


def test_a_feature_that_wins_now_and_then_is_not_selected():
    w = np.tile(np.r_[np.full(10, 5.0), -np.ones(30)], (10, 1))
    w[:3, 10] = 9
    _, q = aggregate_repeats(w, 0.2)
    assert np.flatnonzero(q <= 0.2).tolist() == list(range(10))
