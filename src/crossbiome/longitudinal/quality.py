"""How like its feature a knockoff is: in what it must copy, and in what it should not."""

import numpy as np
import pandas as pd

from crossbiome.longitudinal.visits import Visits


def knockoff_quality(features: np.ndarray, knockoffs: np.ndarray, visits: Visits) -> pd.DataFrame:
    """One row a feature.

    ``knockoff_correlation`` is that of feature and knockoff; near 1 it leaves no power.
    ``autocorrelation`` and ``knockoff_autocorrelation``, from visit to visit, should agree.
    ``mismatch`` is the root mean square change in the feature's correlations with all others when
    the knockoff takes its place, and should be near 0.
    """
    real, fake = _standard(features), _standard(knockoffs)
    change = (fake - real).T @ real / len(real)
    np.fill_diagonal(change, 0)
    later = np.flatnonzero(np.diff(visits.subject) == 0) + 1

    def autocorrelation(values: np.ndarray) -> np.ndarray | float:
        return np.mean(values[later] * values[later - 1], axis=0) if len(later) else np.nan

    return pd.DataFrame({
        "knockoff_correlation": np.mean(real * fake, axis=0),
        "autocorrelation": autocorrelation(real),
        "knockoff_autocorrelation": autocorrelation(fake),
        "mismatch": np.sqrt((change**2).sum(axis=1) / (len(change) - 1)),
    })  # fmt: skip


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
