"""Choosing markers: common, well called and nearly independent variants, from files of any size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from crossbiome.execution.threads import thread_budget, thread_map
from crossbiome.genetics.calls import centred, frequencies_of, genotype_counts
from crossbiome.io.genotypes import Genotypes, VariantBlock

_CALLS_A_PIECE, _RECORDS_A_PIECE = 1 << 23, 1 << 15
_STEP = 48  # variants correlated in one matrix product
_MOST_SAMPLES = 2000  # evenly spaced; they give a correlation to within 0.02


@dataclass(frozen=True, kw_only=True)
class MarkerRules:
    """What a marker must pass.

    Attributes
    ----------
    max_variants
        How many the caller aims at, which decides how many records it has examined.
    r2, window
        Of `Pruner`. An ``r2`` of 1 prunes nothing.
    further_alleles, monomorphic
        Whether to pass a site's alternative alleles after the first, and variants that do not vary.
    """

    maf: float
    max_missing: float
    max_variants: int
    min_quality: float = -np.inf
    r2: float = 0.2
    window: int = 50
    further_alleles: bool = False
    monomorphic: bool = False


def find_markers(
    genotypes: Genotypes,
    records: np.ndarray,
    people: np.ndarray,
    rules: MarkerRules,
    dropped: Counter[str] | None = None,
) -> Iterator[VariantBlock]:
    """The markers among increasing ``records``, with their calls in ``people``, a piece at a time.

    Each other variant is counted in ``dropped``, under the first rule that it fails.
    """
    dropped = Counter() if dropped is None else dropped
    pruner = Pruner(rules.r2, rules.window)
    size = min(_RECORDS_A_PIECE, 1 + _CALLS_A_PIECE // len(people))
    pieces = np.split(records, range(size, len(records), size))
    read = partial(_filtered, genotypes, people, rules)
    threads = thread_budget()
    for start in range(0, len(pieces), threads):
        for (variants, calls), removed in thread_map(read, pieces[start : start + threads]):
            dropped.update(removed)
            if rules.r2 < 1:
                kept = pruner.keep(calls, variants["chrom"])
                dropped[f"pruned at r² {rules.r2:g}"] += int((~kept).sum())
                variants, calls = variants[kept], calls[kept]
            yield VariantBlock(variants, calls)


def _filtered(
    genotypes: Genotypes, people: np.ndarray, rules: MarkerRules, records: np.ndarray
) -> tuple[VariantBlock, dict[str, int]]:
    variants = genotypes.variants(records)
    kept, removed = genotypes.usable(variants)

    def drop(reason: str, failing: np.ndarray) -> None:
        removed[reason] = int((kept & failing).sum())
        kept[failing] = False

    if not rules.further_alleles:
        drop("further alleles of a site", variants["allele"].to_numpy() > 1)
    poor = variants["quality"].to_numpy() < rules.min_quality
    drop(f"with imputation quality under {rules.min_quality:g}", poor)
    variants, kept = variants[kept], kept[kept]
    calls = genotypes.read(variants, people).calls
    counts = genotype_counts(calls)
    called = counts.sum(axis=1)
    sparse = 1 - called / len(people) > rules.max_missing + 1e-12
    drop(f"missing in over {100 * rules.max_missing:g}% of samples", sparse)
    if not rules.monomorphic:
        drop("monomorphic", counts.max(axis=1) == called)
    minor = 0.5 - np.abs(frequencies_of(counts) - 0.5)
    drop(f"with minor allele frequency under {rules.maf:g}", minor < rules.maf - 1e-12)
    return VariantBlock(variants[kept], calls[kept]), removed


class Pruner:
    """Prunes variants in linkage disequilibrium, wherever the blocks of their stream end.

    Variants are taken in the order given. One is kept unless its squared correlation with one of
    the last ``window`` kept on its chromosome exceeds ``r2``. The window counts kept variants, so
    it reaches as far in sequence data as on an array. Missing calls count as the variant's mean,
    and variants that do not vary are dropped.
    """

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
