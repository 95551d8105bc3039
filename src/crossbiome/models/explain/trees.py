"""The learners' trees, in the one form that tree SHAP walks."""

from typing import Any

import numpy as np

from crossbiome.data.units import Matrix, dense
from crossbiome.models.explain.tree_shap import LEAF, Trees

_ROWS = 1024


def forest_trees(forest: Any) -> Trees:
    sizes = forest.tree_sizes_
    roots = np.cumsum(sizes) - sizes
    left = forest.node_lower_ + np.repeat(roots, sizes)
    return Trees(
        roots, forest.node_feature_, forest.node_threshold_, left, left + 1, forest.node_weight_,
        forest.node_value_[:, -1] / len(sizes),
    )  # fmt: skip


def boosted_trees(booster: Any, cover: np.ndarray) -> Trees:
    feature = np.where(booster.left_ == LEAF, LEAF, booster.feature_)
    at_most = np.nextafter(booster.value_, np.float32(-np.inf))  # XGBoost asks "below?"
    return Trees(
        booster.roots_, feature, at_most, booster.left_, booster.right_, cover, booster.value_
    )


def arrivals(trees: Trees, X: Matrix) -> np.ndarray:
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
