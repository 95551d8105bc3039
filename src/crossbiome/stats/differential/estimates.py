"""What every differential abundance method returns, and the small-sample repairs they share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from crossbiome.stats.regression.linear import t_test

CONSTANT = "does not vary"
TOO_FEW = "present in too few samples"
NOT_FITTED = "the model could not be fitted"
# The skewness of a 0/1 column whose smaller group holds a quarter of the subjects.
LOPSIDED = 1.155


@dataclass(frozen=True)
class Estimates:
    """One entry a feature. Where ``reason`` is not empty, the numbers are NaN.

    Attributes
    ----------
    df
        Degrees of freedom of ``effect / se``; infinite where that ratio is taken as normal.
    skew
        Skewness of that ratio when there is no effect, where ``p`` allows for it; otherwise 0.
    """

    effect: np.ndarray
    se: np.ndarray
    p: np.ndarray
    df: np.ndarray
    skew: np.ndarray
    reason: np.ndarray

    @classmethod
    def untested(cls, features: int, reason: str) -> Estimates:
        effect, se, p, df, skew = np.full((5, features), np.nan)
        return cls(effect, se, p, df, skew, _repeated(reason, features))

    @classmethod
    def wald(cls, effect: np.ndarray, se: np.ndarray, df: np.ndarray | float = np.inf) -> Estimates:
        """Two-sided tests of ``effect / se`` against Student's t."""
        df = np.broadcast_to(df, effect.shape).astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = t_test(effect, se, df)
        tests = cls(
            effect, se, p, df, np.zeros(len(effect)), np.full(len(effect), "", dtype=object)
        )
        return tests.without(~(np.isfinite(p) & np.isfinite(se) & (se > 0)), NOT_FITTED)

    def retested(
        self, effect: np.ndarray, se: np.ndarray, df: np.ndarray, skew: np.ndarray
    ) -> Estimates:
        """The same features, with p from these numbers."""
        with np.errstate(divide="ignore", invalid="ignore"):
            p = t_test(effect, se, df)
            if np.nan_to_num(skew).any():
                p = np.maximum(p, skewed_p(effect / se, skew))
        untested = np.isnan(self.p)
        numbers = (np.where(untested, np.nan, array) for array in (effect, se, p, df, skew))
        return Estimates(*numbers, reason=self.reason)  # type: ignore[misc]

    def without(self, features: np.ndarray, reason: str) -> Estimates:
        """Withdraw the estimates of the features in a mask."""
        blanked = {name: np.where(features, np.nan, array) for name, array in vars(self).items()}
        return Estimates(
            **blanked | {"reason": np.where(features, _repeated(reason, 1), self.reason)}
        )

    @classmethod
    def joined(cls, blocks: list[Estimates]) -> Estimates:
        return cls(*map(np.concatenate, zip(*(vars(b).values() for b in blocks), strict=True)))

    def among(self, tested: np.ndarray, reason: str) -> Estimates:
        """These estimates at the true places of a longer mask, and ``reason`` at the others."""
        whole = Estimates.untested(len(tested), reason)
        whole.put(tested, self)
        return whole

    def take(self, features: slice) -> Estimates:
        return Estimates(*(array[features] for array in vars(self).values()))

    def put(self, features: np.ndarray, part: Estimates) -> None:
        """Overwrite the estimates of these features."""
        for name, array in vars(self).items():
            array[features] = getattr(part, name)


def _repeated(text: str, count: int) -> np.ndarray:
    """`np.full` would make a string of its own for every entry."""
    return np.array([text], dtype=object).repeat(count)


def skewed_p(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Two-sided p-values of standardised statistics, from the gamma law with their skewness.

    Zero where ``skew`` is zero: callers take the larger of this and their usual p-value.
    """
    shape = 4 / np.maximum(skew**2, 1e-6)
    reach = np.abs(z) * np.sqrt(shape)
    lower_tail = special.gammainc(shape, np.maximum(shape - reach, 0))
    return np.where(skew == 0, 0, special.gammaincc(shape, shape + reach) + lower_tail)


def varies(values: np.ndarray) -> np.ndarray:
    """Which columns hold more than one value, rounding error aside."""
    highest, lowest = values.max(axis=0), values.min(axis=0)
    return highest - lowest > 1e-12 * np.maximum(np.abs(highest), np.abs(lowest))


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
