"""Knockoffs of whole series: a feature and its knockoff can swap places at all visits at once.

Series are split by how fast they change, which makes their rows nearly independent: each subject's
goes through a cosine transform, whose first coefficient is the subject's level, and whose later
ones are ever faster waves.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import fft, linalg

from crossbiome.longitudinal.visits import Visits
from crossbiome.stats.groups import group_averaging

_OCTAVES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_FEWEST_IN_BAND = 30
_JITTER = 1e-3
_FEWEST_ROWS = 5


class Timescales:
    """An orthogonal transform of the rows. ``bands`` are the coefficients of like speed."""

    def __init__(self, visits: Visits) -> None:
        series = visits.series
        lengths = np.array([len(rows) for rows in series])
        self._alike = [
            np.array([rows for rows in series if len(rows) == length])
            for length in np.unique(lengths)
        ]
        speed = np.concatenate([np.arange(length) / length for length in lengths])
        slower, self.bands = speed > 0, [np.flatnonzero(speed == 0)]
        for edge in _OCTAVES:
            band = slower & (speed >= edge)
            if min(band.sum(), (slower & ~band).sum()) >= _FEWEST_IN_BAND:
                self.bands.append(np.flatnonzero(band))
                slower &= ~band
        if slower.any():
            self.bands.append(np.flatnonzero(slower))

    def split(self, values: np.ndarray) -> np.ndarray:
        return self._apply(fft.dct, values)

    def join(self, coefficients: np.ndarray) -> np.ndarray:
        return self._apply(fft.idct, coefficients)

    def _apply(self, transform: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
        result = np.empty_like(values)
        for rows in self._alike:
            result[rows] = transform(values[rows], axis=1, norm="ortho")
        return result


def published_knockoffs(
    features: np.ndarray, common: np.ndarray, visits: Visits, random: np.random.Generator
) -> np.ndarray:
    """The reconstruction plus white noise, with one variance for all of a subject's features."""
    variance = group_averaging(visits.subject) @ np.mean((features - common) ** 2, axis=1)
    return common + np.sqrt(variance)[visits.subject, None] * random.normal(size=features.shape)


class SeriesKnockoffs:
    """Second-order knockoffs, with a covariance of its own for each timescale.

    Parameters
    ----------
    features
        Visits x features, less their projection on ``kept``.
    common
        The autoencoder's reconstruction of them.
    kept
        Orthonormal columns, such as a trend, along which knockoffs equal their features.
    closure
        For log-ratios, the weights under which the features add up to a constant.
    """

    def __init__(
        self,
        features: np.ndarray,
        common: np.ndarray,
        visits: Visits,
        kept: np.ndarray,
        closure: np.ndarray | None,
    ) -> None:
        self._timescales, self._kept = Timescales(visits), kept
        whole, residual = (
            self._timescales.split(features),
            self._timescales.split(features - common),
        )
        # A few rows show no covariance. Knockoffs copy them, which is valid whatever it is.
        self._bands = [rows for rows in self._timescales.bands if len(rows) >= _FEWEST_ROWS]
        self._shift = np.zeros(features.shape, dtype=np.float32)
        self._loudness = np.zeros((len(features), 1), dtype=np.float32)
        self._roots = []
        if not self._bands:
            return
        levelled = np.vstack([_unit_columns(residual[rows]) for rows in self._bands])
        pooled = _pooled_correlation(levelled)
        for rows in self._bands:
            covariance = _covariance(whole[rows], residual[rows], pooled, closure)
            pull, root = _conditional(covariance)
            self._shift[rows] = -whole[rows] @ pull
            self._loudness[rows, 0] = np.sqrt(np.mean(_unit_columns(residual[rows]) ** 2, axis=1))
            self._roots.append(root.astype(np.float32))

    def departure(self, random: np.random.Generator) -> np.ndarray:
        """One draw of knockoffs less features."""
        noise = random.standard_normal(self._shift.shape, dtype=np.float32) * self._loudness
        for rows, root in zip(self._bands, self._roots, strict=True):
            noise[rows] = noise[rows] @ root
        change = self._timescales.join(self._shift + noise)
        return change - self._kept @ (self._kept.T @ change)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=0) + 1e-12)


def _unit_columns(values: np.ndarray) -> np.ndarray:
    return values / _sizes(values)


def _shrunk(unit: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The correlation of unit columns, as if one more row a column had shown ``target``."""
    rows, count = unit.shape
    return (unit.T @ unit + count * target) / (rows + count)


def _pooled_correlation(unit: np.ndarray) -> np.ndarray:
    """Shrunk towards the correlations that are beyond chance, so that close pairs stay close."""
    rows, count = unit.shape
    observed = unit.T @ unit / rows
    clear = np.where(abs(observed) > min(0.9, 2 * np.sqrt(np.log(count) / rows)), observed, 0)
    values, vectors = linalg.eigh(clear, driver="evd")
    return _shrunk(unit, (vectors * np.maximum(values, 0)) @ vectors.T)


def _covariance(
    whole: np.ndarray, residual: np.ndarray, pooled: np.ndarray, closure: np.ndarray | None
) -> np.ndarray:
    """One band's covariance, shrunk towards that of the factors plus that of their residuals."""
    size, noise, common = _sizes(whole), _sizes(residual), whole - residual
    model = common.T @ common / len(whole) + pooled * np.outer(noise, noise)
    spread = np.sqrt(np.diag(model) + 1e-12)
    correlation = _shrunk(whole / size, model / np.outer(spread, spread))
    covariance = (correlation + _JITTER * np.eye(len(size))) * np.outer(size, size)
    if closure is None:
        return covariance
    # Log-ratios add up to 0, so the others would give each feature away. Their sum gets back
    # the variance that the features' own noise would lend it.
    leak = noise**2 * closure
    lacking = max(0, 1 - closure @ covariance @ closure / (closure @ leak))
    return covariance + lacking * np.outer(leak, leak) / (closure @ leak)


def _conditional(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``pull`` and ``root``, with which ``x - x @ pull + normal @ root`` is a knockoff of x.

    With the precision P, these are ``P S`` and a root of ``2S - S P S``. S is diagonal: the share
    of each feature's variance given the others that makes features and knockoffs least dependent.
    """
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    precision = linalg.inv(covariance / scale) / scale
    alone = 1 / np.sqrt(np.diag(precision))
    values, vectors = linalg.eigh(precision * np.outer(alone, alone), driver="evd")
    shares = np.linspace(0, 2 / values[-1], 101)[1:-1, None]
    share = shares[np.argmax(np.log(shares * (2 - shares * values)).sum(axis=1)), 0]
    root = np.sqrt(share * (2 - share * values))[:, None] * vectors.T * alone
    return precision * share * alone**2, root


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

    return pd.DataFrame(
        {
            "knockoff_correlation": np.mean(real * fake, axis=0),
            "autocorrelation": autocorrelation(real),
            "knockoff_autocorrelation": autocorrelation(fake),
            "mismatch": np.sqrt((change**2).sum(axis=1) / (len(change) - 1)),
        }
    )


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
