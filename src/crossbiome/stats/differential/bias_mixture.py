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
        extras[1:] = _extra_variances(squares[1:], variances, membership[1:], extras[1:])
        step = np.concatenate([[centre], shares, shifts, extras]) - before
        if step @ step <= _TOLERANCE**2:
            break

    low, high = np.quantile(effects, [shares[1], 1 - shares[2]])
    widened = variances + extras[1] * (effects < low) + extras[2] * (effects >= high)
    return float(centre), float(1 / np.sum(1 / widened))


def _extra_variances(
    squares: np.ndarray, variances: np.ndarray, membership: np.ndarray, extras: np.ndarray
) -> np.ndarray:
    """Each tail's likeliest extra variance, by Fisher scoring from its present value."""
    excess = squares - variances
    for _ in range(20):
        weights = membership / (variances + extras[:, None]) ** 2
        updated = np.maximum((weights * excess).sum(axis=1) / (weights.sum(axis=1) + 1e-300), 0)
        settled = (np.abs(updated - extras) <= 1e-3 * updated).all()
        extras = updated
        if settled:
            break
    return extras
