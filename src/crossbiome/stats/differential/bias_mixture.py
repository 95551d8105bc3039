"""The shift that all features' coefficients share, from ANCOM-BC's three-part normal mixture."""

import numpy as np

_ROUNDS, _TOLERANCE = 100, 1e-5


def estimate_bias(effects: np.ndarray, variances: np.ndarray) -> tuple[float, float]:
    """The centre of the unchanged features, and its variance; NaN with under three features.

    Effects follow N(centre, v), or N(centre + shift, v + extra) in a lower and an upper tail.
    """
    usable = np.isfinite(effects) & (variances > 1e-20)
    if usable.sum() < 3:
        return np.nan, np.nan
    effects, variances = effects[usable], variances[usable]
    eighth, quarter, three_quarters, seven_eighths = np.quantile(
        effects, [0.125, 0.25, 0.75, 0.875]
    )
    centre = effects[(effects >= quarter) & (effects <= three_quarters)].mean()
    tails = effects[effects < eighth], effects[effects > seven_eighths]
    # Index 0 is the unchanged part, whose shift and extra variance stay zero.
    shares = np.array([0.75, 0.125, 0.125])
    shifts, extras = np.array([0, effects.min(), effects.max()]), np.array([0.0, 1, 1])
    for part, tail in enumerate(tails, start=1):
        if len(tail):
            shifts[part] = tail.mean()
        if len(tail) > 1:
            extras[part] = tail.var(ddof=1) or 1

    for _ in range(_ROUNDS):
        before = np.concatenate([[centre], shares, shifts, extras])
        gaps = effects - (centre + shifts)[:, None]
        squares, precision = gaps**2, 1 / (variances + extras[:, None])
        density = shares[:, None] * np.sqrt(precision) * np.exp(-0.5 * squares * precision)
        membership = density / (density.sum(axis=0) + 1e-300)
        weights = membership * precision
        pull, total = (weights * gaps).sum(axis=1), weights.sum(axis=1) + 1e-300
        shares = membership.mean(axis=1)
        centre += pull.sum() / total.sum()
        shifts = np.clip(shifts + pull / total, [0, -np.inf, 0], [0, 0, np.inf])
        for part in 1, 2:
            extras[part] = _extra_variance(squares[part], variances, membership[part], extras[part])
        step = np.concatenate([[centre], shares, shifts, extras]) - before
        if step @ step <= _TOLERANCE**2:
            break

    low, high = np.quantile(effects, [shares[1], 1 - shares[2]])
    widened = variances + extras[1] * (effects < low) + extras[2] * (effects >= high)
    return float(centre), float(1 / np.sum(1 / widened))


def _extra_variance(
    squares: np.ndarray, variances: np.ndarray, membership: np.ndarray, extra: float
) -> float:
    """A tail's likeliest extra variance, by Newton's method kept inside a shrinking bracket."""
    low, high = -np.inf, squares.max()
    for _ in range(50):
        precision = 1 / (variances + extra)
        weights, surprise = membership * precision, squares * precision - 1
        slope, bend = weights @ surprise, (weights * precision) @ (2 * surprise + 1)
        if slope == 0 or (slope < 0 and extra == 0):
            break
        low, high = (extra, high) if slope > 0 else (low, extra)
        step = slope / bend if bend > 0 else np.copysign(np.inf, slope)
        if abs(step) <= 1e-3 * extra:
            return extra + step
        extra = max(extra + step, 0)
        if not low < extra < high:
            extra = (max(low, 0) + high) / 2
    return extra
