"""Shapley values of tree models, with absent features averaged over each split's training weights.

A leaf of value v adds ``v (o_i - z_i) * integral over t in [0, 1] of prod_{j != i} (z_j + (o_j -
z_j) t)`` to feature i. Here j runs over the features on the leaf's path, o_j is 1 if the sample
meets all the path's conditions on j, and z_j is the share of training weight that does. With the
integral as a Gauss-Legendre sum, one walk through a tree serves all its leaves, at a cost that does
not grow with their depth.
"""

from typing import Any, NamedTuple

import numpy as np

from crossbiome.data.units import Matrix, dense
from crossbiome.errors import InputError
from crossbiome.execution.kernel import kernel
from crossbiome.execution.threads import thread_map
from crossbiome.models.explain.additive import Additive

LEAF = -1
_POINTS = 8  # exact for paths over up to 16 features; the integrand of longer ones is smooth
_ROWS_TO_COUNT = 1024
_ROWS = 128


class Trees(NamedTuple):
    """One entry a node. A sample goes ``left`` if its ``feature`` is at most ``threshold``.

    The model's output is the sum of the ``value`` of the leaves that a sample reaches.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    cover: np.ndarray
    value: np.ndarray


def forest_trees(forest: Any) -> Trees:
    sizes = forest.tree_sizes_
    roots = np.cumsum(sizes) - sizes
    left = forest.node_lower_ + np.repeat(roots, sizes)
    return Trees(
        roots=roots,
        feature=forest.node_feature_,
        threshold=forest.node_threshold_,
        left=left,
        right=left + 1,
        cover=forest.node_weight_,
        value=forest.node_value_[:, -1] / len(sizes),
    )


def boosted_trees(booster: Any, cover: np.ndarray) -> Trees:
    feature = np.where(booster.left_ == LEAF, LEAF, booster.feature_)
    at_most = np.nextafter(booster.value_, np.float32(-np.inf))  # XGBoost asks "below?"
    return Trees(
        booster.roots_, feature, at_most, booster.left_, booster.right_, cover, booster.value_
    )


def arrivals(trees: Trees, X: Matrix) -> np.ndarray:
    """How many samples reach each node. None has exactly 0, which the shares could not divide."""
    counts = np.full(len(trees.feature), 1e-6)
    for first in range(0, X.shape[0], _ROWS_TO_COUNT):
        block = dense(X[first : first + _ROWS_TO_COUNT]).astype(np.float32)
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


def tree_shap(trees: Trees, X: np.ndarray) -> Additive:
    kinds = (np.int64, np.int64, np.float32, np.int64, np.int64, np.float64, np.float64)
    trees = Trees._make(np.array(array, kind) for array, kind in zip(trees, kinds, strict=True))
    _require_sound(trees, X.shape[1])
    level, depth = trees.roots, 0
    reach = np.ones(len(trees.value))
    while len(level := level[trees.feature[level] != LEAF]):
        parents, level = np.tile(level, 2), np.concatenate([trees.left[level], trees.right[level]])
        reach[level] = reach[parents] * trees.cover[level] / trees.cover[parents]
        depth += 1
    points, weights = np.polynomial.legendre.leggauss(min(_POINTS, depth // 2 + 1))

    def of_rows(first: int) -> np.ndarray:
        columns = np.ascontiguousarray(X[first : first + _ROWS].T, np.float32)
        terms = np.zeros(columns.shape)
        stacks = np.zeros((2, depth + 1, len(points), columns.shape[1]))
        meets = np.ones((depth + 1, columns.shape[1]))
        _walk(trees, columns, (points + 1) / 2, weights / 2, stacks[0], stacks[1], meets, terms)
        return terms.T

    base = float((reach * trees.value)[trees.feature == LEAF].sum())
    return Additive(base, np.concatenate(thread_map(of_rows, range(0, len(X), _ROWS))))


def _require_sound(trees: Trees, width: int) -> None:
    """The kernel visits every node, also those that no score has ever reached."""
    size, splits = len(trees.feature), trees.feature != LEAF
    entered = np.concatenate([trees.roots, trees.left[splits], trees.right[splits]])
    if not (
        {array.shape for array in trees[1:]} == {(size,)}
        and ((trees.feature >= LEAF) & (trees.feature < width)).all()
        and ((entered >= 0) & (entered < size)).all()
        and np.bincount(entered).max() == 1
    ):
        raise InputError("The model is damaged: its trees do not fit together. Train it again.")


@kernel
def _walk(
    trees: Trees,
    columns: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    sums: np.ndarray,
    meets: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Depth first. Each stack has one entry a level, and the innermost loops run over samples.

    ``products`` holds the path's product at each point, ``sums`` that of the leaves below times
    their values, and ``meets`` and ``share`` the o and z of the feature that led to the level.
    ``earlier`` is the level where that feature was last split on, or 0, whose o and z are 1.
    """
    roots, feature, threshold, left, right, cover, value = trees
    levels, rows = meets.shape
    path, visits, earlier = np.zeros((3, levels), np.int64)
    share, latest = np.ones(levels), np.zeros(len(columns), np.int64)
    products[0] = 1.0
    for root in roots:
        d = 0
        path[0], visits[0] = root, 0
        while True:
            node = path[d]
            split = feature[node]
            if split != LEAF and visits[d] < 2:
                is_right = visits[d] == 1
                child = right[node] if is_right else left[node]
                visits[d] += 1
                d += 1
                before = latest[split]
                path[d], visits[d], earlier[d], latest[split] = child, 0, before, d
                was = share[before]
                share[d] = z = was * cover[child] / cover[node]
                met, now, x, cut = meets[before], meets[d], columns[split], threshold[node]
                for s in range(rows):
                    now[s] = met[s] * ((x[s] > cut) == is_right)
                leaf = value[child] if feature[child] == LEAF else 0.0
                for q in range(len(points)):
                    t = points[q]
                    factor = was + (1 - was) * t
                    neither, lost = z / was, z * (1 - t) / factor
                    kept, lost = t / factor, lost - neither
                    above, product, below = products[d - 1, q], products[d, q], sums[d, q]
                    for s in range(rows):
                        product[s] = above[s] * (neither + met[s] * lost + now[s] * kept)
                    for s in range(rows):
                        below[s] = product[s] * leaf
                continue
            if d == 0:
                break
            split, before = feature[path[d - 1]], earlier[d]
            z, was, met, now, term = share[d], share[before], meets[before], meets[d], terms[split]
            for q in range(len(points)):
                t = points[q]
                lost = -weights[q] * (1 / (1 - t) + (1 - was) / (was + (1 - was) * t))
                kept = weights[q] * (1 / (1 - t) + (1 - z) / (z + (1 - z) * t))
                below, above = sums[d, q], sums[d - 1, q]
                for s in range(rows):
                    term[s] += below[s] * (met[s] * lost + now[s] * kept)
                for s in range(rows):
                    above[s] += below[s]
            latest[split] = before
            d -= 1
