import numpy as np
import optuna
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

from crossbiome.errors import InputError
from crossbiome.models.coxboost import CoxBoost


def patients(samples=200, features=50, effect=0.8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(samples, features))
    time = rng.exponential(np.exp(-effect * (X[:, 0] - X[:, 1])))
    censoring = rng.exponential(2, samples)
    return X, np.c_[np.minimum(time, censoring), time <= censoring]


def test_finds_the_features_and_predicts_new_patients():
    model = CoxBoost().fit(*patients())
    assert model.feature_importances_[:2].min() > 5 * model.feature_importances_[2:].max()
    assert model.coef_[0] > 0 > model.coef_[1]
    assert model.score(*patients(seed=1)) > 0.7


def test_stops_early_on_noise():
    steps = [CoxBoost().fit(*patients(effect=0, seed=seed)).n_steps_ for seed in range(9)]
    assert np.median(steps) < 10


def test_units_constant_features_and_sparsity_change_nothing():
    X, y = patients()
    other = sparse.csr_array(np.c_[X * np.geomspace(1e-6, 1e6, 50), np.full(200, 0.1)])
    expected = CoxBoost(40).fit(X, y).predict(X)
    model = CoxBoost(40).fit(other, y)
    assert_allclose(model.predict(other), expected, atol=1e-9)
    assert_array_equal(model.predict(other[[3]]), model.predict(other)[[3]])


def test_differences_between_cohorts_teach_nothing():
    X, y = patients()
    cohort = np.arange(200) % 3
    expected = CoxBoost().fit(X, y, cohort).coef_
    X[:, 5] += 10 * cohort
    y[:, 0] *= 20.0**cohort
    assert_allclose(CoxBoost().fit(X, y, cohort).coef_, expected, atol=1e-9)
    assert CoxBoost().fit(X, y).feature_importances_.argmax() == 5


def test_stays_finite_with_one_event_one_subject_or_perfect_order():
    X, y = patients(20, 5)
    y[:, 1] = np.arange(20) == y[:, 0].argmin()
    assert np.isfinite(CoxBoost().fit(X, y).coef_).all()
    assert np.isfinite(CoxBoost().fit(X, y, subject=np.zeros(20)).coef_).all()
    ordered = np.c_[np.exp(X[:, 0]), np.ones(20)]
    assert CoxBoost(2000, learning_rate=0.9).fit(X, ordered).score(X, ordered) == 1


def test_works_with_scikit_learn_and_optuna():
    trial = optuna.trial.FixedTrial({"n_steps": 30, "learning_rate": 0.1})
    assert cross_val_score(CoxBoost(**CoxBoost.search_space(trial)), *patients()).mean() > 0.7


def test_refusals():
    X, y = patients(20, 5)
    for outcome in y[:, 0], y[:, ::-1], y * [np.nan, 1]:
        with pytest.raises(InputError, match="two columns"):
            CoxBoost().fit(X, outcome)
    with pytest.raises(InputError, match="censored"):
        CoxBoost().fit(X, y * [1, 0])
    with pytest.raises(InputError, match="n_steps"):
        CoxBoost(0).fit(X, y)
