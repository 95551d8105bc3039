"""Pruning of variants in linkage disequilibrium.

Variants are taken in the order given. One is kept unless its squared correlation with one of the
last ``window`` kept on its chromosome exceeds ``r2``. The window counts kept variants, so it
reaches as far in sequence data as on an array. Missing calls count as the variant's mean, and
variants that do not vary are dropped.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from crossbiome.genetics.calls import centred, frequencies_of, genotype_counts

_STEP = 48  # variants correlated in one matrix product
_MOST_SAMPLES = 2000  # evenly spaced; they give a correlation to within 0.02


def prune(
    calls: np.ndarray, chromosomes: ArrayLike, r2: float = 0.2, window: int = 50
) -> np.ndarray:
    """A mask of the variants to keep. ``calls`` is as in `crossbiome.genetics.calls`."""
    return Pruner(r2, window).keep(calls, chromosomes)


class Pruner:
    """`prune` for a stream of blocks. The result does not depend on where the blocks end."""

    def __init__(self, r2: float = 0.2, window: int = 50) -> None:
        self._limit, self._window = r2**0.5, window
        self._chromosome: object = None
        self._recent = np.empty((0, 0), np.float32)

    def keep(self, calls: np.ndarray, chromosomes: ArrayLike) -> np.ndarray:
        """A mask of the variants to keep from the next block."""
        names = np.asarray(chromosomes)
        if calls.shape[1] > _MOST_SAMPLES:
            calls = calls.take(np.arange(_MOST_SAMPLES) * calls.shape[1] // _MOST_SAMPLES, axis=1)
        counts = genotype_counts(calls)
        frequencies = frequencies_of(counts)
        squares = (counts * (np.arange(3) - 2 * frequencies[:, None]) ** 2).sum(axis=1)
        scale = (np.where(squares > 0, squares, np.inf) ** -0.5).astype(np.float32)
        kept = np.zeros(len(calls), bool)
        edges = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1), len(names)]
        for start, stop in pairwise(edges if len(names) else []):
            if names[start] != self._chromosome:
                self._chromosome = names[start]
                self._recent = np.empty((0, calls.shape[1]), np.float32)
            varying = start + np.flatnonzero(squares[start:stop])
            for first in range(0, len(varying), _STEP):
                rows = varying[first : first + _STEP]
                kept[rows] = self._admit(
                    centred(calls[rows], frequencies[rows]) * scale[rows, None]
                )
        return kept

    def _admit(self, units: np.ndarray) -> np.ndarray:
        """Which of these rows of length 1 to keep. Sets of rows are held as an integer's bits."""
        known = len(self._recent)
        pool = np.concatenate([self._recent, units])
        links = np.packbits(np.abs(units @ pool.T) > self._limit, axis=1, bitorder="little")
        window, kept = (1 << known) - 1, np.arange(len(pool)) < known
        for row, linked in enumerate(links, known):
            if not window & int.from_bytes(linked.tobytes(), "little"):
                kept[row] = True
                window |= 1 << row
                if window.bit_count() > self._window:
                    window &= window - 1
        self._recent = pool[np.flatnonzero(kept)[-self._window :]]
        return kept[known:]
