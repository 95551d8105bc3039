import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from crossbiome.errors import InputError
from crossbiome.stats.ensemble_weights import (
    TRAINING_METHODS,
    VALIDATED_METHODS,
    training_weights,
    validated_scores,
    validated_weights,
)

VALIDATED = [(method, kind) for kind, names in VALIDATED_METHODS.items() for method in names]


def problem(kind, samples=90, seed=0):
    """Three models, from good to useless."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=samples)
    predictions = signal[:, None] * [1, 0.5, 0] + rng.normal(size=(samples, 3)) * [0.2, 0.9, 1]
    y = signal + rng.normal(0, 0.4, samples)
    if kind == "binary":
        return (1 / (1 + np.exp(-2 * predictions))).round(1), (y > 0).astype(float)
    if kind == "survival":
        return predictions, np.c_[np.exp(-y), rng.random(samples) < 0.7]
    return predictions, y


@pytest.mark.parametrize("kind", VALIDATED_METHODS)
@pytest.mark.parametrize("method", TRAINING_METHODS)
def test_training_weights(method, kind):
    predictions, y = problem(kind)
    cohort = np.repeat([0, 1, 2, -1], [20, 20, 40, 10])
    weights = training_weights(method, predictions, y, cohort, kind)
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0
    if method in ("avg", "n-avg"):
        assert_allclose(weights, [1 / 3] * 3 if method == "avg" else [0.25, 0.25, 0.5])
    else:
        assert weights.argmax() == 0
    assert training_weights(method, predictions[:, :1], y, np.zeros(90, int), kind) == [1]


def test_cross_study_weights_by_hand():
    predictions, y = problem("binary")
    predictions, cohort = predictions.clip(0.01, 0.99), np.arange(90) % 3
    losses = [
        [log_loss(y[cohort == j], predictions[cohort == j, k]) for j in range(3) if j != k]
        for k in range(3)
    ]
    margin = np.sqrt(np.mean(losses, axis=1)).max() - np.sqrt(np.mean(losses, axis=1))
    ours = training_weights("cs-avg", predictions, y, cohort, "binary")
    assert_allclose(ours, margin / margin.sum())


@pytest.mark.parametrize("method", ["cs-avg", "reg-a", "reg-s"])
def test_equal_weights_when_nothing_tells_models_apart(method):
    cohort, y = np.arange(10) % 2, np.arange(10) < 4
    assert_array_equal(training_weights(method, np.zeros((10, 2)), y, cohort, "binary"), 0.5)
    censored = np.c_[np.arange(10), np.zeros(10)]
    assert_array_equal(training_weights(method, np.eye(10, 2), censored, cohort, "survival"), 0.5)


@pytest.mark.parametrize(("method", "kind"), VALIDATED)
def test_no_score_depends_on_its_subjects_labels(method, kind):
    (predictions, y), (_, other) = problem(kind), problem(kind, seed=1)
    subject = np.random.default_rng(2).integers(30, size=90)
    before = validated_scores(method, predictions, y, subject, kind, 0)
    others_moved = False
    for own in np.unique(subject)[:, None] == subject:
        changed = y.copy()
        changed[own] = other[own]
        after = validated_scores(method, predictions, changed, subject, kind, 0)
        assert_array_equal(after[own], before[own])
        others_moved |= (after != before).any()
    assert others_moved
    backwards = validated_scores(method, predictions[::-1], y[::-1], subject[::-1], kind, 0)
    assert_allclose(backwards[::-1], before)


@pytest.mark.parametrize(("method", "kind"), VALIDATED)
def test_the_best_model_weighs_most_and_one_subject_gives_equal_weights(method, kind):
    predictions, y = problem(kind)
    assert (validated_weights(method, predictions, y, np.arange(90), kind).argmax(1) == 0).all()
    assert_allclose(validated_weights(method, predictions, y, np.zeros(90), kind), 1 / 3)


@pytest.mark.parametrize(("method", "kind"), [("loso-auc", "binary"), ("loso-rmse", "numeric")])
def test_leaving_out_equals_the_plain_loop(method, kind):
    predictions, y = problem(kind)
    subject = np.random.default_rng(2).integers(30, size=90)
    ours = validated_weights(method, predictions, y, subject, kind)
    for row, rest in enumerate(subject[:, None] != subject):
        if kind == "binary":
            plain = [max(roc_auc_score(y[rest], p) - 0.5, 0) for p in predictions[rest].T]
        else:
            plain = np.mean((predictions[rest].T - y[rest]) ** 2, axis=1) ** -0.5
        assert_allclose(ours[row], plain / np.sum(plain), atol=1e-12)


def test_a_method_of_another_outcome_is_refused():
    with pytest.raises(InputError, match="val-rmse"):
        validated_scores("val-auc", *problem("numeric"), np.arange(90), "numeric")
    with pytest.raises(InputError, match="multiclass"):
        training_weights("avg", *problem("numeric"), np.zeros(90, int), "multiclass")
