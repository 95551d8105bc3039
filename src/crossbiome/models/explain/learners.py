"""How each learner's score is split among the columns that it sees."""

from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from crossbiome.data.units import Matrix, dense
from crossbiome.models.explain.additive import Additive
from crossbiome.models.explain.sampling import sampled_shapley
from crossbiome.models.explain.tree_shap import LEAF, Trees, tree_shap
from crossbiome.models.familiarity import column_quantiles

Background: TypeAlias = dict[str, np.ndarray]
"""What an explanation compares a sample with, where the learner does not keep that itself."""

_ROWS = 1024


def background_of(learner: Any, X: Matrix) -> Background:
    """From the training samples as the learner saw them."""
    if hasattr(learner, "tree_sizes_"):
        return {}
    if hasattr(learner, "roots_"):
        return {"cover": _arrivals(_boosted_trees(learner, np.empty(0)), X)}
    return {"typical": column_quantiles(X, [0.5])[0]}


def explain_learner(learner: Any, X: np.ndarray, background: Background) -> Additive:
    """On the scale of the score: a probability of the second class, or the predicted value."""
    classifies = hasattr(learner, "classes_")
    if hasattr(learner, "tree_sizes_"):
        return tree_shap(_forest_trees(learner), X)
    if hasattr(learner, "roots_"):
        base, terms = tree_shap(_boosted_trees(learner, background["cover"]), X)
    elif hasattr(learner, "coef_"):
        weights, typical = learner.coef_.ravel(), background["typical"]
        base, terms = weights @ typical, weights * (X - typical)
    else:
        score = (lambda rows: learner.predict_proba(rows)[:, 1]) if classifies else learner.predict
        return sampled_shapley(score, X, background["typical"])
    margin = Additive(base + np.asarray(learner.intercept_).item(), terms)
    return margin.through(expit) if classifies else margin


def _forest_trees(forest: Any) -> Trees:
    sizes = forest.tree_sizes_
    roots = np.cumsum(sizes) - sizes
    left = forest.node_lower_ + np.repeat(roots, sizes)
    return Trees(
        roots, forest.node_feature_, forest.node_threshold_, left, left + 1, forest.node_weight_,
        forest.node_value_[:, -1] / len(sizes),
    )  # fmt: skip


def _boosted_trees(booster: Any, cover: np.ndarray) -> Trees:
    feature = np.where(booster.left_ == LEAF, LEAF, booster.feature_)
    at_most = np.nextafter(booster.value_, np.float32(-np.inf))  # XGBoost asks "below?"
    return Trees(
        booster.roots_, feature, at_most, booster.left_, booster.right_, cover, booster.value_
    )


def _arrivals(trees: Trees, X: Matrix) -> np.ndarray:
    """How many samples reach each node. None has exactly 0, which the shares could not divide."""
    counts = np.full(len(trees.feature), 1e-6)
    for first in range(0, X.shape[0], _ROWS):
        block = dense(X[first : first + _ROWS]).astype(np.float32)
        node, row = (grid.ravel() for grid in np.meshgrid(trees.roots, np.arange(len(block))))
        while len(node):
            counts += np.bincount(node, minlength=len(counts))
            splitting = trees.feature[node] != LEAF
            node, row = node[splitting], row[splitting]
            goes_left = block[row, trees.feature[node]] <= trees.threshold[node]
            node = np.where(goes_left, trees.left[node], trees.right[node])
    for parent in np.flatnonzero(trees.feature != LEAF)[::-1]:
        counts[parent] = counts[trees.left[parent]] + counts[trees.right[parent]]
    return counts
