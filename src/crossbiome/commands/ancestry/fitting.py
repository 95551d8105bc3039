"""Maximising the admixture likelihood by alternating Newton steps, and choosing K."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crossbiome.commands.ancestry.newton import EDGE, NewtonProblems
from crossbiome.execution.progress import progress
from crossbiome.execution.seeds import derive_seed
from crossbiome.genetics.calls import genotype_counts
from crossbiome.genetics.components import Components, principal_components

TOLERANCE = 1e-9
"""A fit ends when `_PATIENCE` rounds gain less log-likelihood than this for each call."""
MOST_ROUNDS = 1000
_PATIENCE = 5
_LEAST_GAIN = 1e-3
_JITTER = 100  # times the least gain: how far float32 rounding can move a settled log-likelihood
_LEAST_START = 0.01
Round = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, float]]
"""From proportions and frequencies to better ones, with a log-likelihood met on the way."""
FOLDS = 5
_ENOUGH_HIDDEN = 1_000_000  # calls; further folds are then not fitted
_FOLD_TOLERANCE = 1e-6
_RISES = 2  # an open search ends this far past the best K


@dataclass(frozen=True)
class AdmixtureFit:
    proportions: np.ndarray
    """Samples x K."""
    frequencies: np.ndarray
    """Variants x K, of the effect allele."""
    log_likelihood: float
    rounds: int
    converged: bool


class Admixture:
    """The likelihood of some ``calls``, which are as in `crossbiome.genetics.calls`."""

    def __init__(self, calls: np.ndarray) -> None:
        self._calls = calls
        self._samples = NewtonProblems(calls)

    @cached_property
    def _variants(self) -> NewtonProblems:
        return NewtonProblems(self._calls.T)

    def log_likelihoods(self, proportions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """Of each sample."""
        return self._samples.step(proportions, frequencies, shares=True)[1]

    def fit(
        self,
        k: int,
        components: Components,
        *,
        starts: int = 1,
        seed: int = 0,
        tolerance: float = TOLERANCE,
    ) -> AdmixtureFit:
        """The best of ``starts`` fits: one from the principal components, and the rest random."""

        def both(shares: np.ndarray, alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            alleles, _ = self._variants.step(alleles, shares, shares=False)
            shares, likelihoods = self._samples.step(shares, alleles, shares=True)
            return shares, alleles, likelihoods.sum()

        random, scores = np.random.default_rng(seed), components.scores
        frequencies = np.repeat(components.frequencies[:, None], k, axis=1)
        guesses = [_corner_shares(scores, k)]
        guesses += [random.dirichlet(np.ones(k), len(scores)) for _ in range(starts - 1)]
        fits = (self._climb(both, guess, frequencies, tolerance) for guess in guesses)
        return max(fits, key=lambda fit: fit.log_likelihood)

    def project(self, frequencies: np.ndarray) -> AdmixtureFit:
        """The proportions that are most likely under known ``frequencies``."""

        def one(shares: np.ndarray, alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            shares, likelihoods = self._samples.step(shares, alleles, shares=True)
            return shares, alleles, likelihoods.sum()

        even = np.ones((self._calls.shape[1], frequencies.shape[1]))
        return self._climb(one, even, frequencies, TOLERANCE)

    def _climb(
        self, improve: Round, proportions: np.ndarray, frequencies: np.ndarray, tolerance: float
    ) -> AdmixtureFit:
        """Nesterov's momentum, which starts again from rest whenever it has led downhill."""
        least_gain = max(tolerance * self._calls.size, _LEAST_GAIN)
        point = trial = _feasible(proportions, frequencies)
        history: list[float] = []
        run, converged = 0, False
        while not converged and len(history) < MOST_ROUNDS:
            shares, alleles, likelihood = improve(*trial)
            if run > 1 and likelihood < history[-1]:
                trial, run, likelihood = point, 0, history[-1]
            else:
                push = run / (run + 3)
                trial = _feasible(
                    shares + push * (shares - point[0]), alleles + push * (alleles - point[1])
                )
                point, run = (shares, alleles), run + 1
            history.append(likelihood)
            converged = _settled(history, least_gain)
        point = _feasible(*point)
        return AdmixtureFit(
            *point, float(self.log_likelihoods(*point).sum()), len(history), converged
        )


def _settled(history: list[float], least_gain: float) -> bool:
    earlier, recent = history[:-_PATIENCE], history[-_PATIENCE:]
    best = max(earlier, default=-np.inf)
    return bool(max(recent) - best < least_gain and best - min(recent) < _JITTER * least_gain)


def _feasible(proportions: np.ndarray, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = np.maximum(proportions, EDGE, dtype=float)
    return shares / shares.sum(axis=1, keepdims=True), np.clip(frequencies, EDGE, 1 - EDGE)


def _corner_shares(scores: np.ndarray, k: int) -> np.ndarray:
    """Under the model, samples fill a simplex in the first K - 1 components.

    Its corners are found by successive projection: each is the sample farthest from the span of
    those before. Gives each sample's coordinates in that simplex.
    """
    points = scores[:, : k - 1].astype(float)
    points /= points.std(axis=0)
    points = np.column_stack([points, np.full(len(points), np.abs(points).max(initial=1))])
    rest, corners = points.copy(), []
    for _ in range(points.shape[1]):
        corners.append(np.vecdot(rest, rest).argmax())
        corner = rest[corners[-1]]
        rest = rest - np.outer(rest @ corner, corner / (corner @ corner))
    shares = np.maximum(np.linalg.solve(points[corners].T, points.T).T, _LEAST_START)
    return np.pad(shares, ((0, 0), (0, k - shares.shape[1])), constant_values=_LEAST_START)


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
        fit = self._shown.fit(
            k, self._components, starts=starts, seed=seed, tolerance=_FOLD_TOLERANCE
        )
        likelihood = self._held.log_likelihoods(fit.proportions, fit.frequencies).sum()
        return 2 * (self._saturated - likelihood)


def folds_fitted(calls: np.ndarray) -> int:
    return min(FOLDS, -(-_ENOUGH_HIDDEN * FOLDS // calls.size))


def cross_validate(
    calls: np.ndarray, candidates: Sequence[int], *, exhaustive: bool, starts: int, seed: int
) -> pd.DataFrame:
    """``k`` and ``error``, the mean binomial deviance of a hidden call.

    Calls are hidden from each fit. Unless ``exhaustive``, the increasing ``candidates`` are
    tried only until the error has risen.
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
