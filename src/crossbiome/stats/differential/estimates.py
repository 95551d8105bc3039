"""What every differential abundance method returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

CONSTANT = "does not vary"
TOO_FEW = "present in too few samples"
NOT_FITTED = "the model could not be fitted"


@dataclass(frozen=True)
class Estimates:
    """One entry a feature. Where ``reason`` is not empty, the numbers are NaN.

    Attributes
    ----------
    df
        Degrees of freedom of ``effect / se``; infinite where that ratio is taken as normal.
    """

    effect: np.ndarray
    se: np.ndarray
    p: np.ndarray
    df: np.ndarray
    reason: np.ndarray

    @classmethod
    def untested(cls, features: int, reason: str) -> Estimates:
        effect, se, p, df = np.full((4, features), np.nan)
        return cls(effect, se, p, df, np.full(features, reason, dtype=object))

    @classmethod
    def wald(cls, effect: np.ndarray, se: np.ndarray, df: np.ndarray | float = np.inf) -> Estimates:
        """Two-sided tests of ``effect / se`` against Student's t."""
        df = np.broadcast_to(df, effect.shape).astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = 2 * special.stdtr(df, -np.abs(effect / se))
        tests = cls(effect, se, p, df, np.full(len(effect), "", dtype=object))
        return tests.without(~(np.isfinite(p) & np.isfinite(se) & (se > 0)), NOT_FITTED)

    def without(self, features: np.ndarray, reason: str) -> Estimates:
        """Withdraw the estimates of the features in a mask."""
        effect, se, p, df = np.where(features, np.nan, [self.effect, self.se, self.p, self.df])
        return Estimates(effect, se, p, df, np.where(features, reason, self.reason))

    def among(self, tested: np.ndarray, reason: str) -> Estimates:
        """These estimates at the true places of a longer mask, and ``reason`` at the others."""
        whole = Estimates.untested(len(tested), reason)
        for name, array in vars(whole).items():
            array[tested] = getattr(self, name)
        return whole


def varies(values: np.ndarray) -> np.ndarray:
    """Which columns hold more than one value, rounding error aside."""
    highest, lowest = values.max(axis=0), values.min(axis=0)
    return highest - lowest > 1e-12 * np.maximum(np.abs(highest), np.abs(lowest))
