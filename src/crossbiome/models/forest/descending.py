"""Sending samples down grown trees."""

import numpy as np
from numba import uint64

from crossbiome.execution.kernel import kernel
from crossbiome.models.forest.growing import LEAF, Nodes


@kernel
def add_predictions(
    nodes: Nodes, roots: np.ndarray, X: np.ndarray, counts: np.ndarray, totals: np.ndarray
) -> None:
    """Add each tree's prediction to ``totals``, for the rows where ``counts[tree]`` is true.

    All rows take one step at a time, so that the processor overlaps their memory reads and has
    no branch to guess.
    """
    feature, threshold, lower, _, value = nodes
    at = np.empty(len(X), np.uint64)
    moving = np.empty(len(X) + 1, np.uint64)
    for tree in range(len(roots)):
        root = roots[tree]
        n_moving = 0
        for row in range(len(X)):
            at[row] = root
            moving[uint64(n_moving)] = row
            n_moving += counts[tree, row] & (feature[root] != LEAF)
        while n_moving:
            still = 0
            for i in range(n_moving):
                sample = moving[i]
                node = at[sample]
                is_upper = X[sample, uint64(feature[node])] > threshold[node]
                at[sample] = node = uint64(root + lower[node] + is_upper)
                moving[uint64(still)] = sample
                still += feature[node] != LEAF
            n_moving = still
        for k in range(value.shape[1]):
            for row in range(len(X)):
                totals[row, k] += counts[tree, row] * value[at[row], k]


@kernel
def add_permuted_losses(
    nodes: Nodes,
    root: int,
    X: np.ndarray,
    target: np.ndarray,
    shuffled: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Add to ``losses`` how much one tree's mean squared error grows as each feature is permuted.

    ``shuffled`` lists the tree's out-of-bag rows in random order; each takes the next one's value.
    Only the features on a row's own path can change its prediction.
    """
    feature, threshold, lower, _, value = nodes
    last_user = np.full(X.shape[1], -1)
    for i in range(len(shuffled)):
        row, donor = shuffled[i], shuffled[(i + 1) % len(shuffled)]
        leaf = root
        while feature[leaf] != LEAF:
            leaf = root + lower[leaf] + (X[row, feature[leaf]] > threshold[leaf])
        node = root
        while node != leaf:
            permuted = feature[node]
            if last_user[permuted] != i:
                last_user[permuted] = i
                other = node
                while feature[other] != LEAF:
                    source = donor if feature[other] == permuted else row
                    other = root + lower[other] + (X[source, feature[other]] > threshold[other])
                for k in range(target.shape[1]):
                    was, now = value[leaf, k] - target[row, k], value[other, k] - target[row, k]
                    losses[permuted] += (now * now - was * was) / len(shuffled)
            node = root + lower[node] + (X[row, permuted] > threshold[node])
