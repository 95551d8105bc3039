"""The null distribution of a ratio of quadratic forms in a normal vector."""

import numpy as np

_POINTS = 400


def ratio_deviates(eigenvalues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Increasing values q of x'Ax / x'x, and the normal deviates with the same upper tails.

    P(ratio > q) is P(Σ (λ - q) χ² > 0), which is approximated at its saddlepoint. The values
    span all that is possible, closely enough to interpolate between them.
    """
    mean, spread = eigenvalues.mean(), eigenvalues.std() * np.sqrt(2 / len(eigenvalues))
    lower, upper = (
        np.geomspace(spread / 20, 0.999 * reach, _POINTS // 2)
        for reach in (mean - eigenvalues.min(), eigenvalues.max() - mean)
    )
    ratios = mean + np.concatenate([-lower[::-1], upper])
    weights = eigenvalues - ratios[:, None]
    low, high = 0.5 / weights.min(axis=1), 0.5 / weights.max(axis=1)
    for _ in range(50):
        t = (low + high) / 2
        terms = weights / (1 - 2 * t[:, None] * weights)
        low, high = np.where(terms.sum(axis=1) < 0, (t, high), (low, t))
    root = np.sign(t) * np.sqrt(np.log1p(-2 * t[:, None] * weights).sum(axis=1))
    deviates = root + np.log(t * np.sqrt(2 * np.square(terms).sum(axis=1)) / root) / root
    return ratios, np.maximum.accumulate(deviates)
