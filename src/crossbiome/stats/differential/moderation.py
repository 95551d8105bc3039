"""Steadier variances for small samples, borrowed from the other features."""

import numpy as np
from scipy import special


def moderate_variances(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Posterior variances and their degrees of freedom, as limma's ``squeezeVar``.

    The prior is a scaled inverse chi-squared law, fitted to the moments of the log variances.
    """
    if len(variances) < 2:
        return variances, df
    floored = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    logs = np.log(floored) - special.digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - special.polygamma(1, df / 2).mean()
    if excess <= 0:
        return np.full(len(variances), floored.mean()), np.full(len(df), df.sum())
    # Solve trigamma(half_df) = excess by Newton's method on 1 / trigamma, which is nearly linear.
    half_df = 0.5 + 1 / excess
    for _ in range(12):
        trigamma, slope = special.polygamma([1, 2], half_df)
        half_df += trigamma * (1 - trigamma / excess) / slope
    prior = np.exp(logs.mean() + special.digamma(half_df) - np.log(half_df))
    return (df * variances + 2 * half_df * prior) / (df + 2 * half_df), df + 2 * half_df
