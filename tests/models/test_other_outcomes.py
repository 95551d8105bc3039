"""XGBoost and the lasso, for three classes and for numbers."""

import numpy as np
import optuna
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import Lasso
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier, XGBRegressor

from crossbiome.models.boosting import BoostedClassifier, BoostedRegressor
from crossbiome.models.lasso import LassoClassifier, LassoRegressor
from tests.logistic import logistic

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 12))
VALUE = 25 + 2 * X[:, 0] - X[:, 1] + rng.normal(size=300)
CLASS = (X[:, :2] @ [[2, -2, 0], [0, 0, 2]] + rng.gumbel(size=(300, 3))).argmax(axis=1)
TRAIN, NEW = slice(200), slice(200, None)
every_regressor = pytest.mark.parametrize("learner", [LassoRegressor, BoostedRegressor])
every_learner = pytest.mark.parametrize(
    "learner", [LassoClassifier, BoostedClassifier, LassoRegressor, BoostedRegressor]
)


def outcome(model):
    return CLASS if is_classifier(model) else VALUE


def fit(model):
    return model.fit(X[TRAIN], outcome(model)[TRAIN])


def scores(model, rows=X[NEW]):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


@every_regressor
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(learner):
    check_estimator(learner())


@every_learner
def test_learns_and_scores_a_sample_alone_as_in_a_batch(learner):
    model = fit(learner())
    assert model.score(X[NEW], outcome(model)[NEW]) > 0.55
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    alone = np.concatenate([scores(model, row[None]) for row in X[NEW]])
    np.testing.assert_array_equal(alone, scores(model))


@every_learner
def test_the_search_space_gives_usable_parameters(learner):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    assert np.isfinite(scores(fit(learner(**learner.search_space(trial))))).all()


@every_regressor
def test_the_outcomes_unit_and_origin_change_nothing(learner):
    moved = learner().fit(X[TRAIN], VALUE[TRAIN] * 1e-6 + 1)
    np.testing.assert_allclose((scores(moved) - 1) * 1e6, scores(fit(learner())), atol=1e-3)


@every_regressor
def test_a_constant_outcome_is_predicted_as_it_is(learner):
    np.testing.assert_allclose(scores(learner().fit(X, np.full(len(X), 0.1))), 0.1)


def test_lasso_learns_a_class_that_only_one_cohort_has():
    cohort = np.where(CLASS == 2, 0, np.arange(len(X)) % 3)
    assert LassoClassifier().fit(X, CLASS, cohort).score(X, CLASS) > 0.55


@pytest.mark.parametrize("C", [0.03, 1])
def test_lasso_matches_scikit_learn(C):
    peer = logistic(C, l1_ratio=1, solver="saga", tol=1e-9, max_iter=9999)
    found = scores(fit(LassoClassifier(C, tol=1e-3)))
    np.testing.assert_allclose(found, scores(fit(peer)), atol=1e-3)
    peer = Lasso(VALUE[TRAIN].std() / (C * 200), tol=1e-9)
    found = scores(fit(LassoRegressor(C, tol=1e-3)))
    np.testing.assert_allclose(found, scores(fit(peer)), atol=1e-3)


@pytest.mark.parametrize(
    ("learner", "peer"), [(BoostedClassifier, XGBClassifier), (BoostedRegressor, XGBRegressor)]
)
def test_boosting_matches_xgboost(learner, peer):
    model = fit(learner(50, random_state=3))
    expected = scores(fit(peer(**model.get_params(), n_jobs=1)))
    np.testing.assert_allclose(scores(model), expected, atol=1e-4)
