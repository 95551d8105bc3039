import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from crossbiome.models import ForestClassifier, ForestRegressor

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}


def table(seed, rows=300, columns=12, kind="sparse"):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    if kind != "dense":
        X *= random.random(X.shape) < random.uniform(0.03, 0.9, columns)
    X = {"sparse": np.abs(X), "ties": np.round(X * 2)}.get(kind, X).astype(np.float32)
    return X, X[:, 0] - X[:, 1] + random.normal(size=rows), random.uniform(0.5, 2, rows)


@parametrize_with_checks(
    [ForestClassifier(10), ForestRegressor(10)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{layout}_data": "a bootstrap draws rows, not weights"
        for layout in ("dense", "sparse")
    },
)
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["sparse", "signed", "dense", "ties"])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_samples_leaf": 5},
        {"max_depth": 4, "min_samples_split": 30},
        {"min_weight_fraction_leaf": 0.02},
        {"min_impurity_decrease": 0.01},
    ],
)
def test_regression_tree_equals_scikit_learns(kind, limits):
    X, y, weights = table(0, kind=kind)
    ours = ForestRegressor(**ONE_TREE, **limits).fit(X, y, weights)
    theirs = DecisionTreeRegressor(**limits).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.tree_sizes_[0] == theirs.tree_.node_count


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", ["sparse", "signed"])
def test_classification_tree_equals_scikit_learns(criterion, classes, kind):
    X, signal, weights = table(1, rows=900, kind=kind)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    limits = {"criterion": criterion, "min_samples_leaf": 15, "min_impurity_decrease": 0.002}
    limits["class_weight"] = {label: 1 + label for label in range(classes)}
    ours = ForestClassifier(**ONE_TREE, **limits).fit(X, y, weights)
    theirs = DecisionTreeClassifier(**limits).fit(X, y, weights)
    unseen = table(2, kind=kind)[0]
    np.testing.assert_allclose(ours.predict_proba(unseen), theirs.predict_proba(unseen), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-7)


def test_more_rows_than_16_bits_count():
    X, y, _ = table(3, rows=70_000, columns=3)
    ours = ForestRegressor(**ONE_TREE, max_depth=5).fit(X, y)
    theirs = DecisionTreeRegressor(max_depth=5).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_trees_grow_until_pure_even_when_most_features_are_constant():
    X, signal, _ = table(4, kind="dense", columns=2)
    X = np.hstack([np.zeros((len(X), 200)), X])
    forest = ForestClassifier(3, bootstrap=False, max_features=1).fit(X, signal > 0)
    assert (forest.predict_proba(X)[:, 1] == (signal > 0)).all()


def test_forest_and_out_of_bag_scores_agree_with_scikit_learns():
    X, signal, _ = table(5, columns=40)
    ours = ForestClassifier(500, oob_score=True, random_state=0).fit(X, signal > 0)
    theirs = RandomForestClassifier(500, oob_score=True, random_state=0).fit(X, signal > 0)
    gap = ours.oob_decision_function_ - theirs.oob_decision_function_
    assert np.abs(gap).mean() < 0.05  # two runs of about 180 votes differ by 0.04
    sizes = [tree.tree_.node_count for tree in theirs.estimators_]
    assert ours.tree_sizes_.mean() == pytest.approx(np.mean(sizes), rel=0.02)


def test_out_of_bag_scores_of_noise_are_at_chance():
    X, _, weights = table(6, rows=600)
    y = weights > 1.25
    forest = ForestClassifier(200, oob_score=True, random_state=0).fit(X, y)
    assert roc_auc_score(y, forest.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.08)


def test_permutation_importance_is_twice_a_linear_terms_variance():
    X, _, _ = table(7, rows=2000, columns=4, kind="dense")
    forest = ForestRegressor(50, oob_importance=True, random_state=0).fit(X, 2 * X[:, 0] + X[:, 1])
    np.testing.assert_allclose(forest.oob_importances_, [8, 2, 0, 0], rtol=0.1, atol=0.02)


@pytest.mark.parametrize("balance", ["balanced", "balanced_subsample"])
def test_balanced_classes_weigh_the_same(balance):
    y = np.arange(500) < 100
    forest = ForestClassifier(200, class_weight=balance, random_state=0).fit(np.zeros((500, 1)), y)
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kind", ["sparse", "signed"])
def test_result_is_the_same_for_any_threads_layout_or_batch(kind):
    X, signal, _ = table(8, kind=kind)
    one = ForestClassifier(60, n_jobs=1, random_state=1).fit(X, signal > 0)
    many = ForestClassifier(60, n_jobs=3, random_state=1).fit(sparse.csr_array(X), signal > 0)
    assert (one.predict_proba(X) == many.predict_proba(sparse.csr_array(X))).all()
    assert (one.predict_proba(X[7:8]) == one.predict_proba(X)[7]).all()


def test_a_large_offset_does_not_change_a_regression():
    X, y, _ = table(9)
    plain, shifted = (
        ForestRegressor(**ONE_TREE, max_depth=4).fit(X, y + offset).predict(X) - offset
        for offset in (0, 1e9)
    )
    np.testing.assert_allclose(plain, shifted, atol=1e-5)


@pytest.mark.parametrize("kind", ["sparse", "signed", "dense", "ties"])
def test_random_cuts_respect_leaf_sizes_and_use_only_the_order(kind):
    X, y, _ = table(0, kind=kind)
    settings = {"splitter": "random", "bootstrap": False, "min_samples_leaf": 4, "random_state": 0}
    forest = ForestRegressor(30, **settings).fit(X, y)
    assert forest.node_weight_.min() == 4
    assert forest.score(X, y) > 0.3
    # Thresholds send each sample where growing did, so the leaves' means average to the whole's.
    assert forest.predict(X).mean() == pytest.approx(y.mean())
    cubed = ForestRegressor(30, **settings).fit(X**3, y)
    np.testing.assert_array_equal(cubed.predict(X**3), forest.predict(X))


def test_random_cuts_are_uniform_in_rank():
    values = np.arange(11.0)
    forest = ForestRegressor(4000, splitter="random", bootstrap=False, max_depth=1, random_state=0)
    forest.fit(2 ** values[:, None], values)
    cuts = np.unique(forest.node_threshold_[::3], return_counts=True)[1]
    np.testing.assert_allclose(cuts, np.full(10, 400), atol=80)  # four standard errors
