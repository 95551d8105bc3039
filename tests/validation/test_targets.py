import numpy as np
import pytest
from sklearn import metrics

from crossbiome.data.outcome import Outcome
from crossbiome.validation.intervals import cohort_estimate, mean_estimate, resample_weights
from crossbiome.validation.selection import corrected_best, hopeless
from crossbiome.validation.targets import target_of

BINARY = target_of(Outcome("y", "binary"))


@pytest.mark.parametrize("seed", range(10))
def test_binary_metrics_equal_scikit_learns_under_ties_and_weights(seed):
    random = np.random.default_rng(seed)
    y, weight = random.integers(2, size=80), random.integers(4, size=80).astype(float)
    score = np.round(random.random(80) * 0.7 + 0.3 * y, 1 + seed % 2)
    false_rate, true_rate, _ = metrics.roc_curve(
        y, score, sample_weight=weight, drop_intermediate=False
    )
    expected = [
        metrics.roc_auc_score(y, score, sample_weight=weight),
        metrics.average_precision_score(y, score, sample_weight=weight),
        true_rate[false_rate <= 0.1 + 1e-12].max(),
        metrics.brier_score_loss(y, score, sample_weight=weight),
    ]
    np.testing.assert_allclose(BINARY.evaluate(y, score, weight[:, None])[:, 0], expected)


def test_a_backwards_score_is_not_turned_round():
    assert BINARY.merit(np.array([0, 0, 1, 1]), np.array([0.9, 0.8, 0.2, 0.1])) == 0


def test_multiclass_metrics_equal_scikit_learns():
    random = np.random.default_rng(0)
    y, scores = random.integers(3, size=90), random.dirichlet(np.ones(3), 90)
    target = target_of(Outcome("y", "multiclass", classes=("a", "b", "c")))
    expected = [
        metrics.roc_auc_score(y, scores, multi_class="ovr"),
        metrics.balanced_accuracy_score(y, scores.argmax(axis=1)),
        metrics.brier_score_loss(y, scores, scale_by_half=True),
    ]
    np.testing.assert_allclose(target.evaluate(y, scores, np.ones((90, 1)))[:, 0], expected)


def test_numeric_metrics_equal_scikit_learns():
    y, noise = np.random.default_rng(0).normal(25, 4, (2, 50))
    score = (y + noise) / 2
    expected = [
        metrics.root_mean_squared_error(y, score),
        metrics.mean_absolute_error(y, score),
        metrics.r2_score(y, score),
        np.corrcoef(y, score)[0, 1],
    ]
    found = target_of(Outcome("y", "numeric")).evaluate(y, score, np.ones((50, 1)))
    np.testing.assert_allclose(found[:, 0], expected)


def estimate(y, score, subject):
    weights = resample_weights(y, subject, 1000, np.random.default_rng(0))
    return cohort_estimate(BINARY.evaluate(y, score, weights), BINARY.support(y, subject), 0)


def test_copies_of_a_subject_do_not_narrow_the_interval():
    y = np.arange(40) % 2
    score = np.random.default_rng(1).random(40) * 0.8 + 0.2 * y
    once = estimate(y, score, np.arange(40)).interval(BINARY.metrics)
    copied = estimate(y.repeat(5), score.repeat(5), np.arange(40).repeat(5))
    np.testing.assert_allclose(copied.interval(BINARY.metrics), once)


def test_a_perfect_score_still_has_an_interval():
    y = np.arange(20) % 2
    low, high = estimate(y, y * 0.5 + 0.2, np.arange(20)).interval(BINARY.metrics)
    assert 0.75 < low[0] < 0.9
    assert high[0] == 1


def test_a_perfect_score_is_no_less_certain_than_a_nearly_perfect_one():
    y = np.repeat([0, 1], 25)
    perfect, nearly = np.arange(50) / 50, np.r_[0:24, 25, 24, 26:50] / 50
    lows = [estimate(y, s, np.arange(50)).interval(BINARY.metrics)[0][0] for s in (perfect, nearly)]
    assert lows[0] > lows[1]


def test_the_mean_of_unlike_cohorts_has_the_wider_interval():
    def width(shifts):
        random, y = np.random.default_rng(2), np.arange(400) % 2
        each = [estimate(y, random.normal(size=400) + s * y, np.arange(400)) for s in shifts]
        mean = mean_estimate(each, [{name} for name in "abcd"], train_each_other=True)
        return np.ptp(mean.interval(BINARY.metrics), axis=0)[0]

    assert width([0.1, 0.5, 1.5, 2.5]) > 3 * width([1, 1, 1, 1])


def noisy_draws(truth, seed, error=0.05):
    random = np.random.default_rng(seed)
    values = truth[:, None, None] + random.normal(0, error, (len(truth), 6, 1))
    return np.concatenate([values, values + random.normal(0, error, (len(truth), 6, 200))], axis=2)


def test_the_best_of_equals_is_corrected_to_no_better_than_the_truth():
    runs = [noisy_draws(np.full(200, 0.5), seed) for seed in range(10)]
    assert np.mean([draws[:, :, 0].mean(axis=1).max() for draws in runs]) > 0.54
    assert 0.46 < np.mean([corrected_best(draws, 0) for draws in runs]) < 0.505


def test_a_clear_winner_keeps_its_score_and_the_rest_are_hopeless():
    draws = noisy_draws(np.array([0.5] * 50 + [0.9]), 0)
    assert corrected_best(draws, 0) == pytest.approx(draws[-1, :, 0].mean(), abs=0.002)
    assert hopeless(draws, 0).tolist() == [True] * 50 + [False]
