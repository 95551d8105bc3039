import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier

from crossbiome.errors import InputError
from crossbiome.execution.threads import limit_threads
from crossbiome.models import boosting, svm
from crossbiome.models.boosting import BoostedClassifier
from crossbiome.models.knn import KnnClassifier
from crossbiome.models.lasso import LassoClassifier
from crossbiome.models.mlp import MlpClassifier
from crossbiome.models.svm import SvmClassifier
from crossbiome.validation.splits import inner_folds
from tests.logistic import logistic

every_learner = pytest.mark.parametrize(
    "learner", [LassoClassifier, BoostedClassifier, KnnClassifier, SvmClassifier, MlpClassifier]
)


def samples(count, seed, features=21):
    """Half of the cells are zero, and the first three features carry the signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, features)).clip(0) * 2
    return X, (rng.random(count) < expit(2 * X[:, 0] - X[:, 1] - X[:, 2])).astype(int)


X, Y = samples(300, 0)
NEW, NEW_Y = samples(400, 1)


def scores(model, rows=NEW):
    return model.predict_proba(rows)[:, 1]


@every_learner
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(learner):
    check_estimator(learner())


@every_learner
def test_learns_and_scores_a_sample_alone_as_in_a_batch(learner):
    model = learner().fit(X, Y)
    together = scores(model, np.asfortranarray(NEW))
    assert roc_auc_score(NEW_Y, together) > 0.65  # chance, plus five standard errors
    assert [scores(model, NEW[[row]])[0] for row in range(30)] == list(together[:30])


@every_learner
def test_predicts_from_plain_arrays_and_json_alone(learner):
    model = learner().fit(X, np.array(["a", "b"])[Y])
    restored = learner(**json.loads(json.dumps(model.get_params())))
    for name, value in vars(model).items():
        if name.endswith("_"):
            plain = isinstance(value, np.ndarray) and value.dtype != object
            setattr(restored, name, value.copy() if plain else json.loads(json.dumps(value)))
    np.testing.assert_array_equal(scores(restored), scores(model))


@every_learner
def test_sparse_input_and_concurrent_fits_change_nothing(learner):
    expected = scores(learner().fit(X, Y))
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda rows: learner().fit(rows, Y), [X, sparse.csr_array(X), X]):
            np.testing.assert_array_equal(scores(model, sparse.csc_matrix(NEW)), expected)


@every_learner
def test_awkward_training_sets_give_probabilities(learner):
    pair = [np.argmin(Y), np.argmax(Y)]
    for rows, labels in [(X[pair], Y[pair]), (X * 0, Y), (np.tile(X[:20], (15, 1)), Y)]:
        found = scores(learner().fit(rows, labels))
        assert ((found >= 0) & (found <= 1)).all()


@every_learner
def test_the_search_space_gives_usable_parameters(learner):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    parameters = json.loads(json.dumps(learner.search_space(trial)))
    assert np.isfinite(scores(learner(**parameters).fit(X[:60], Y[:60]))).all()


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (LassoClassifier(), Y * 0, "one class"),
        (LassoClassifier(C=0), Y, "C must be a number above 0"),
        (BoostedClassifier(subsample=2), Y, "at most 1"),
        (KnnClassifier(p=3), Y, "p must be 1 or 2"),
        (KnnClassifier(2.5), Y, "whole number"),
        (SvmClassifier(gamma="wide"), Y, "gamma"),
        (MlpClassifier("32"), Y, "hidden_layer_sizes"),
    ],
)
def test_bad_input_is_named(model, labels, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, labels)


@pytest.mark.parametrize(
    ("learner", "name", "damage"),
    [
        (BoostedClassifier, "left_", lambda nodes: nodes * 0),
        (BoostedClassifier, "right_", lambda nodes: nodes + 10**6),
        (BoostedClassifier, "feature_", lambda features: features + 10**6),
        (KnnClassifier, "samples_", lambda stored: stored[:, :3]),
        (SvmClassifier, "support_vectors_", np.ravel),
        (MlpClassifier, "weights_", lambda weights: weights[:50]),
    ],
)
def test_damaged_arrays_raise(learner, name, damage):
    model = learner().fit(X, Y)
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises((ValueError, IndexError)):
        scores(model)


@pytest.mark.parametrize("C", [0.02, 1, 100])
def test_lasso_matches_scikit_learn(C):
    peer = logistic(C, l1_ratio=1, solver="saga", tol=1e-9, max_iter=9999).fit(X, Y)
    np.testing.assert_allclose(scores(LassoClassifier(C).fit(X, Y)), scores(peer), atol=0.01)


def test_lasso_chooses_a_penalty_that_fits_signal_and_not_noise():
    wide, labels = samples(200, 2, features=300)
    model = LassoClassifier().fit(wide, labels)
    assert set(np.argsort(model.feature_importances_)[-3:]) == {0, 1, 2}
    assert scores(LassoClassifier().fit(wide[:, 3:], labels), wide[:, 3:]).std() < 0.05
    refit = LassoClassifier(model.C_).fit(wide, labels)
    np.testing.assert_allclose(refit.coef_, model.coef_, atol=0.05)


def test_lasso_is_not_fooled_by_repeated_subjects():
    noise, labels = samples(60, 3, features=200)
    subject = np.repeat(np.arange(60), 4)
    rows, labels = noise[subject, 3:], labels[subject]
    aware = LassoClassifier().fit(rows, labels, subject=subject)
    assert aware.C_ < LassoClassifier().fit(rows, labels).C_ / 10


def test_lasso_holds_out_whole_cohorts():
    cohort = np.arange(len(Y)) % 7
    fold = inner_folds(Y, cohort, None, 0)
    assert len(set(zip(cohort, fold, strict=True))) == 7
    assert len(set(fold)) == 5


def test_boosting_matches_xgboost():
    model = BoostedClassifier(random_state=3).fit(X, Y)
    peer = XGBClassifier(**model.get_params(), n_jobs=1, importance_type="total_gain").fit(X, Y)
    np.testing.assert_allclose(scores(model), scores(peer), atol=1e-5)
    np.testing.assert_allclose(model.feature_importances_, peer.feature_importances_, atol=1e-5)


def test_boosting_leaves_out_only_the_columns_that_xgboost_cannot_split():
    cases = np.flatnonzero(Y)
    rare = np.zeros((len(Y), 12))
    for count in range(12):
        rare[cases[6 * count : 7 * count], count] = 1
    table = np.hstack([rare, X[:, 3:6]])
    model = BoostedClassifier(colsample_bytree=1, subsample=1).fit(table, Y)
    peer = XGBClassifier(**model.get_params(), n_jobs=1).fit(table, Y)
    np.testing.assert_allclose(scores(model, table), scores(peer, table), atol=1e-5)
    assert model.feature_importances_[4:7].any()


def test_boosting_uses_only_order_at_any_thread_count(monkeypatch):
    monkeypatch.setattr(boosting, "_CELLS_PER_THREAD", 100)
    model = BoostedClassifier(10)
    with limit_threads(1):
        expected = scores(clone(model).fit(X, Y))
    with limit_threads(2):
        found = scores(model.fit(np.log(X + 1e-6), Y), np.log(NEW + 1e-6))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("p", [1, 2])
def test_knn_matches_scikit_learn(p):
    expected = scores(KNeighborsClassifier(7, p=p).fit(X, Y))
    np.testing.assert_allclose(scores(KnnClassifier(7, p=p).fit(X, Y)), expected)


def test_knn_gives_ties_to_earlier_samples():
    assert scores(KnnClassifier(3).fit(np.zeros((5, 1)), [1, 1, 0, 0, 0]), [[1.0]]) == 2 / 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("layers", "tol"), [([32], 1e-4), ([16, 8], 0.01), ([], 1e-4)])
def test_mlp_follows_scikit_learn_epoch_for_epoch(layers, tol):
    settings = {"tol": tol, "alpha": 0.05, "max_iter": 70, "batch_size": 128, "random_state": 1}
    model, peer = MlpClassifier(layers, **settings), MLPClassifier(layers, **settings)
    np.testing.assert_allclose(scores(model.fit(X, Y)), scores(peer.fit(X, Y)), atol=0.005)
    assert model.n_iter_ == peer.n_iter_


@pytest.mark.parametrize("C", [1, 30])
def test_svm_ranks_as_libsvm_and_is_calibrated(C):
    model, decision = SvmClassifier(C).fit(X, Y), SVC(C=C).fit(X, Y).decision_function(NEW)
    found = scores(model)
    np.testing.assert_allclose((logit(found) - model.offset_) / model.slope_, decision, atol=0.005)
    oracle = logistic(C=1e6).fit(decision[:, None], NEW_Y)
    assert log_loss(NEW_Y, found) < log_loss(NEW_Y, scores(oracle, decision[:, None])) + 0.02


def test_svm_is_unsure_of_noise_and_keeps_its_ranking():
    model = SvmClassifier(100).fit(X[:, 3:], Y)
    found = scores(model, NEW[:, 3:])
    decision = SVC(C=100).fit(X[:, 3:], Y).decision_function(NEW[:, 3:])
    assert found.std() < 0.1
    assert np.corrcoef(rankdata(found), rankdata(decision))[0, 1] > 0.999


def test_svm_refuses_too_many_samples():
    labels = np.arange(svm.MOST_SAMPLES + 1) % 2
    with pytest.raises(InputError, match="at most 20,000"):
        SvmClassifier().fit(labels[:, None], labels)
