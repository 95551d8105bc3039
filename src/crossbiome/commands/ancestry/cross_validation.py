"""Choosing K by how well a fit predicts calls that were hidden from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry.fitting import Admixture
from crossbiome.execution.progress import progress
from crossbiome.execution.seeds import derive_seed
from crossbiome.genetics.calls import genotype_counts
from crossbiome.genetics.components import principal_components

FOLDS = 5
_ENOUGH_HIDDEN = 1_000_000  # calls; further folds are then not fitted
_TOLERANCE = 1e-6
_RISES = 2  # an open search ends this far past the best K


class _Fold:
    """Its principal components, from which its fits start, are also blind to the hidden calls."""

    def __init__(self, calls: np.ndarray, hidden: np.ndarray, largest_k: int, seed: int) -> None:
        shown = calls | -hidden.view(np.int8)
        held = calls | (hidden.view(np.int8) - 1)
        self._components = principal_components(shown, max(largest_k - 1, 1), seed)
        self._shown, self._held = Admixture(shown), Admixture(held)
        counts = genotype_counts(held).sum(axis=0)
        self.size, self._saturated = int(counts.sum()), -np.log(4) * counts[1]

    def deviance(self, k: int, starts: int, seed: int) -> float:
        fit = self._shown.fit(k, self._components, starts=starts, seed=seed, tolerance=_TOLERANCE)
        likelihood = self._held.log_likelihoods(fit.proportions, fit.frequencies).sum()
        return 2 * (self._saturated - likelihood)


def folds_fitted(calls: np.ndarray) -> int:
    return min(FOLDS, -(-_ENOUGH_HIDDEN * FOLDS // calls.size))


def cross_validate(
    calls: np.ndarray, candidates: Sequence[int], *, exhaustive: bool, starts: int, seed: int
) -> pd.DataFrame:
    """``k`` and ``error``, the mean binomial deviance of a hidden call.

    Unless ``exhaustive``, the increasing ``candidates`` are tried only until the error has risen.
    """
    random = np.random.default_rng(derive_seed(seed, "folds"))
    assigned = random.integers(FOLDS, size=calls.shape, dtype=np.uint8)
    folds = [
        _Fold(calls, assigned == number, max(candidates), seed)
        for number in range(folds_fitted(calls))
    ]
    hidden, errors = sum(fold.size for fold in folds), []
    with progress("Choosing K", len(candidates)) as advance:
        for k in candidates:
            errors.append(sum(fold.deviance(k, starts, seed) for fold in folds) / hidden)
            advance()
            if not exhaustive and len(errors) - np.argmin(errors) > _RISES:
                break
    return pd.DataFrame({"k": candidates[: len(errors)], "error": errors})
