import numpy as np
import pytest
import sklearn
from sklearn.pipeline import make_pipeline

from crossbiome.errors import InputError
from crossbiome.preprocess.batch import ComBat, MMUPHin, RemoveBatchEffect
from crossbiome.preprocess.normalisers import LogStd
from crossbiome.preprocess.step import Sees

every_method = pytest.mark.parametrize("method", [RemoveBatchEffect, ComBat, MMUPHin])

rng = np.random.default_rng(0)
COHORT = np.repeat(["a", "b", "c"], 80)
LOGS = rng.normal(size=(240, 50)) * 0.3 + np.repeat(rng.normal(size=(3, 50)) * 0.6, 80, axis=0)
X = np.exp(LOGS) * (rng.random(LOGS.shape) < 0.9)
X /= X.sum(axis=1, keepdims=True)
A, B, C = (name == COHORT for name in "abc")


def gap(first, second):
    return np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))


@every_method
def test_cohorts_come_together_whatever_the_labels_and_row_order(method):
    corrected = method().fit_transform(X, cohort=COHORT)
    assert gap(corrected[A], corrected[B]) < gap(X[A], X[B]) / 5
    order = np.random.default_rng(1).permutation(240)
    shuffled = method().fit_transform(X[order], order % 2, cohort=COHORT[order])
    np.testing.assert_allclose(shuffled, corrected[order], atol=1e-12)


@every_method
def test_an_unseen_cohort_is_left_as_it_is(method):
    step = method().fit(X[~C], cohort=COHORT[~C])
    assert step.sees is Sees.NOTHING
    assert not hasattr(step, "adapt")
    np.testing.assert_array_equal(step.transform(X[C], cohort=COHORT[C]), X[C])
    np.testing.assert_array_equal(step.transform(X[C]), X[C])


@every_method
@pytest.mark.parametrize("training", [A, A | B], ids=["one cohort", "two cohorts"])
def test_adapting_moves_the_new_cohort_and_nothing_else(method, training):
    step = method(unseen="adapt").fit(X[training], cohort=COHORT[training])
    frozen = step.transform(X, cohort=COHORT)
    adapted = step.adapt(X, cohort=COHORT).transform(X, cohort=COHORT)
    assert step.sees is Sees.FEATURES
    assert gap(adapted[C], adapted[training]) < gap(X[C], frozen[training]) / 5
    np.testing.assert_array_equal(adapted[training], frozen[training])
    np.testing.assert_array_equal(step.transform(X, cohort=COHORT), frozen)
    np.testing.assert_array_equal(step.adapt(X[C]).transform(X[C]), adapted[C])


@every_method
def test_one_training_cohort_is_unchanged(method):
    np.testing.assert_array_equal(method().fit_transform(X[A], cohort=COHORT[A]), X[A])


def test_too_small_a_cohort_is_not_adapted_to(caplog):
    step = ComBat(unseen="adapt").fit(X[~C], cohort=COHORT[~C]).adapt(X[-9:], cohort=COHORT[-9:])
    np.testing.assert_array_equal(step.transform(X[-9:], cohort=COHORT[-9:]), X[-9:])
    assert "9 samples, and adapting needs 10" in caplog.text


@pytest.mark.parametrize("method", [RemoveBatchEffect, ComBat])
def test_the_reference_stays_and_the_others_come_to_it(method):
    corrected = method("b").fit_transform(LOGS, cohort=COHORT)
    np.testing.assert_array_equal(corrected[B], LOGS[B])
    assert gap(corrected[A], LOGS[B]) < gap(LOGS[A], LOGS[B]) / 50
    with pytest.raises(InputError, match="Choose from 'a', 'b', 'c'"):
        method("d").fit(LOGS, cohort=COHORT)


@every_method
def test_a_cohort_of_one_is_unchanged_and_changes_nothing(method):
    corrected = method().fit_transform(X[:161], cohort=COHORT[:161])
    np.testing.assert_array_equal(corrected[160], X[160])
    np.testing.assert_allclose(
        corrected[:160], method().fit_transform(X[:160], cohort=COHORT[:160])
    )


@every_method
@pytest.mark.filterwarnings("error")
def test_degenerate_features_and_samples_stay_finite(method):
    table = X.copy()
    table[A, 0], table[:, 1], table[1:, 2], table[5] = 0, 0, 0, 0
    for columns in (table, table[:, :4], table[:, [1]], table[:, [4, 4]]):
        step = method(unseen="adapt").fit(columns[~C], cohort=COHORT[~C])
        corrected = step.adapt(columns, cohort=COHORT).transform(columns, cohort=COHORT)
        assert np.isfinite(corrected).all()


def test_combat_leaves_a_feature_that_is_constant_in_a_cohort():
    table = LOGS.copy()
    table[A, 0] = 0.1
    np.testing.assert_array_equal(ComBat().fit_transform(table, cohort=COHORT)[:, 0], table[:, 0])


def test_mmuphin_keeps_zeros_and_totals():
    corrected = MMUPHin().fit_transform(X * 90, cohort=COHORT)
    np.testing.assert_array_equal(corrected == 0, X == 0)
    np.testing.assert_allclose(corrected.sum(axis=1), 90)


@pytest.mark.parametrize("method", [RemoveBatchEffect, ComBat])
def test_abundances_are_clipped_so_that_a_log_step_can_follow(method):
    assert method(clip=False).fit_transform(X, cohort=COHORT).min() < 0
    assert method().fit_transform(LOGS, cohort=COHORT).min() < 0
    with sklearn.config_context(enable_metadata_routing=True):
        found = make_pipeline(method(), LogStd()).fit(X, cohort=COHORT).transform(X, cohort=COHORT)
    expected = LogStd().fit_transform(method().fit_transform(X, cohort=COHORT))
    np.testing.assert_array_equal(found, expected)


def test_a_protected_effect_survives_although_it_differs_between_cohorts():
    age = np.random.default_rng(2).normal(size=240) + 3 * A
    corrected = ComBat().fit_transform(LOGS + age[:, None], cohort=COHORT, covariates=age)
    assert np.polyfit(age, corrected.mean(axis=1), 1)[0] == pytest.approx(1, abs=0.02)


@every_method
def test_unusable_designs_are_refused(method):
    with pytest.raises(InputError, match="cannot be separated"):
        method().fit(X, cohort=COHORT, covariates=A)
    with pytest.raises(InputError, match="not samples"):
        method().fit(X, cohort=np.arange(240))
    with pytest.raises(InputError, match="missing"):
        method().fit(X, cohort=[None, *COHORT[1:]])
    with pytest.raises(InputError, match="1 covariate column"):
        method().fit(X, cohort=COHORT, covariates=np.arange(240) % 2).transform(X, cohort=COHORT)
    with pytest.warns(UserWarning, match="no cohort"):
        method().fit(X)


def test_damaged_effects_are_noticed():
    step = ComBat().fit(X, cohort=COHORT)
    step.check_state()
    step.shift_ = step.shift_[:2]
    with pytest.raises(ValueError, match="do not fit"):
        step.check_state()
