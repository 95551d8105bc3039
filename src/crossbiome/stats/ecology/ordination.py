"""Principal coordinates."""

import numpy as np

from crossbiome.stats.ecology.distances import inner_products

# Past this many samples, Lanczos iteration finds the leading axes sooner than a full solution.
_SOLVED_IN_FULL = 150


def pcoa(distances: np.ndarray, axes: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """The samples' leading coordinates, and each axis's share of the total sum of squares.

    The total includes any negative eigenvalues, as in PERMANOVA's R². An axis points towards its
    most extreme sample. Axes that the samples do not span are zero.
    """
    n = len(distances)
    gower = inner_products(distances)
    means = gower.mean(axis=1)
    gower -= means
    gower -= (means - means.mean())[:, None]
    total = np.trace(gower)
    coordinates, shares = np.zeros((n, axes)), np.zeros(axes)
    if total <= 0:
        return coordinates, shares
    if n <= max(_SOLVED_IN_FULL, 2 * axes):
        values, vectors = np.linalg.eigh(gower)
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).normal(size=n)
        values, vectors = eigsh(gower, axes, which="LA", v0=start, tol=1e-10)
    leading = np.argsort(-values)[:axes]
    leading = leading[values[leading] > 1e-10 * total]
    coordinates[:, : len(leading)] = vectors[:, leading] * np.sqrt(values[leading])
    shares[: len(leading)] = values[leading] / total
    return coordinates * orientation(coordinates), shares


def orientation(scores: np.ndarray) -> np.ndarray:
    """For each column, the sign that makes its most extreme entry positive."""
    extreme = scores[np.abs(scores).argmax(axis=0), np.arange(scores.shape[1])]
    return np.where(extreme < 0, -1.0, 1.0)
