"""Filters, normalisers and SMOTE, and what all transformers have in common."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from crossbiome.errors import InputError
from crossbiome.models.lasso import LassoClassifier
from crossbiome.preprocess.batch import ComBat, MMUPHin, RemoveBatchEffect
from crossbiome.preprocess.filters import AbundanceFilter, PrevalenceFilter, VarianceFilter
from crossbiome.preprocess.normalisers import LogClr, LogStd, LogUnit, MinMax, RankUnit, Std
from crossbiome.preprocess.smote import Smote

FILTERS = [AbundanceFilter(0.1), PrevalenceFilter(0.5), VarianceFilter(5e-4)]
NORMALISERS = [RankUnit(), LogClr(), LogStd(), LogUnit(), LogUnit(by="sample"), Std()]
CORRECTORS = [RemoveBatchEffect(), ComBat(), MMUPHin()]

rng = np.random.default_rng(0)
X = rng.dirichlet(np.ones(40), 60) * (rng.random((60, 40)) < 0.5)
X[:, 3] = 0
FRAME = pd.DataFrame(X, [f"s{row}" for row in range(60)], [f"f{at}" for at in range(40)])


def each(steps):
    return pytest.mark.parametrize("step", steps, ids=repr)


@each([*FILTERS, *NORMALISERS, *CORRECTORS, MinMax(), Smote()])
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(step):
    check_estimator(step)


@each([*FILTERS, *NORMALISERS, *CORRECTORS, MinMax()])
def test_a_restored_step_treats_a_sample_alone_as_in_a_batch(step):
    cohort = np.arange(60) % 2

    def facts(rows):
        return {"cohort": cohort[rows]} if step in CORRECTORS else {}

    fitted, restored = clone(step).fit(X[:40], **facts(slice(40))), clone(step)
    for name, value in vars(fitted).items():
        plain = isinstance(value, np.ndarray) and value.dtype != object
        setattr(restored, name, value if plain else json.loads(json.dumps(value)))
    alone = [restored.transform(X[[row]], **facts([row]))[0] for row in range(60)]
    together = fitted.transform(np.asfortranarray(X), **facts(slice(60)))
    np.testing.assert_array_equal(alone, together)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_filters_at_their_boundaries(form):
    table = form([[0.5, 0.25, 0, 0], [0, 0.25, 0.25, 0], [0, 0.25, 0.25, 0], [0, 0.25, 0, 0]])
    assert list(AbundanceFilter(0.5).fit(table).get_support(indices=True)) == [0]
    assert list(PrevalenceFilter(0.5).fit(table).get_support(indices=True)) == [1]
    assert list(VarianceFilter(0.0625).fit(table).get_support(indices=True)) == [0]


@each(FILTERS)
def test_filters_never_make_a_table_dense(step):
    table = sparse.eye_array(5000, format="csr")
    tracemalloc.start()
    clone(step).fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_filters_drop_unmapped_reads_by_name():
    named = FRAME.rename(columns={"f0": "UNMAPPED", "f1": "unclassified Fusobacterium"})
    assert list(AbundanceFilter().fit(named).get_support()[:2]) == [False, True]


@each(NORMALISERS)
def test_nothing_left_is_a_fitted_state(step):
    assert not AbundanceFilter(2).fit(X).get_support().any()
    assert clone(step).fit(np.ones((5, 3))).transform(X[:, :3]).shape == (60, 0)


@each(NORMALISERS)
def test_frames_keep_their_labels_and_lose_constant_features(step):
    found = clone(step).set_output(transform="pandas").fit_transform(FRAME)
    assert found.index.equals(FRAME.index)
    assert found.columns.equals(FRAME.columns.drop("f3"))


@each([*NORMALISERS, MinMax()])
def test_keeps_order_is_declared_exactly_where_it_holds(step):
    varied = np.delete(X, 3, axis=1)
    before, after = (t.argsort(0, stable=True) for t in (varied, clone(step).fit_transform(varied)))
    assert np.array_equal(before, after) == getattr(step, "keeps_order", False)


def test_values_worked_by_hand():
    table = np.array([[0.0, 0.0, 0.999], [0.009, 0.099, 0.0]])
    np.testing.assert_allclose(
        RankUnit().fit_transform(table)[0], np.array([1.5, 1.5, 3]) / 13.5**0.5
    )
    np.testing.assert_allclose(
        LogClr(0.001).fit_transform(table)[1], np.log([1, 10, 0.1]), atol=1e-12
    )
    np.testing.assert_allclose(
        LogUnit(0.001).fit_transform(table)[:, 1], np.array([-3, -1]) / 10**0.5
    )
    standardised = LogStd(0.001, sd_quantile=0).fit_transform(table)[1]
    np.testing.assert_allclose(standardised, np.array([1 / 2, 2 / 3, -3 / 4]) / 2**0.5)
    np.testing.assert_allclose(MinMax().fit([[1, 5], [3, 5]]).transform([[5, 6]]), [[2, 1]])


@each([AbundanceFilter(), PrevalenceFilter(), LogStd(), LogClr(), LogUnit(), MMUPHin()])
def test_steps_for_abundances_refuse_negative_values(step):
    with pytest.raises(InputError, match="needs abundances"):
        step.fit(X - 1)


@each([PrevalenceFilter(10), AbundanceFilter("1%"), LogStd(0), LogUnit(by="row"), Smote(0)])
def test_bad_parameters_are_named(step):
    with pytest.raises(InputError, match="must be"):
        step.fit(X, np.arange(60) % 2)


def test_steps_work_in_a_users_pipeline():
    labels = FRAME["f0"] > 0
    pipeline = make_pipeline(PrevalenceFilter(), LogStd(), MinMax(), LassoClassifier())
    pipeline.set_output(transform="pandas").fit(FRAME, labels)
    assert pipeline.score(FRAME, labels) == 1
    assert pipeline[-1].feature_names_in_[pipeline[-1].feature_importances_.argmax()] == "f0"


def test_smote_balances_classes_along_lines_to_near_neighbours():
    table = np.random.default_rng(1).normal(size=(100, 4))
    labels = np.repeat(["rare", "common"], [10, 90])
    smote = Smote(2)
    grown, grown_labels = smote.fit_resample(table, labels)
    origin = smote.sample_indices_
    assert (grown_labels == "rare").sum() == 90
    np.testing.assert_array_equal(grown[:100], table)
    for new, start in zip(grown[100:], table[origin[100:]], strict=True):
        lengths = np.linalg.norm(table[:10] - start, axis=1)
        near = lengths.argsort()[1:3]
        way = np.linalg.norm(new - start)
        assert way > 0
        assert np.isclose(way + np.linalg.norm(table[near] - new, axis=1), lengths[near]).any()


@pytest.mark.parametrize("rare", [1, 2, 30])
def test_smote_copes_with_tiny_and_balanced_classes(rare):
    grown, labels = Smote().fit_resample(FRAME, np.arange(60) < rare)
    assert labels.mean() == 0.5
    assert grown.shape == (2 * (60 - rare), 40)
    assert grown.columns.equals(FRAME.columns)
