"""Arithmetic on ``calls``: int8, variants x samples, 0, 1 or 2 copies, negative where missing."""

import numpy as np

_CELLS_IN_CACHE = 1 << 18


def row_blocks(calls: np.ndarray) -> list[slice]:
    """Runs of variants that fit in the processor's cache as floats."""
    step = max(32, _CELLS_IN_CACHE // max(calls.shape[1], 1))
    return [slice(start, start + step) for start in range(0, len(calls), step)]


def genotype_counts(calls: np.ndarray) -> np.ndarray:
    """Variants x 3: the samples with 0, 1 and 2 copies."""
    counts = np.empty((len(calls), 3), np.int64)
    for rows in row_blocks(calls):
        for copies in range(3):
            bits = np.packbits(calls[rows] == copies, axis=1)
            counts[rows, copies] = np.bitwise_count(bits).sum(axis=1)
    return counts


def call_rates(calls: np.ndarray) -> np.ndarray:
    """The share of the variants at which each sample is called."""
    called = sum((calls[rows] >= 0).sum(axis=0, dtype=np.int32) for rows in row_blocks(calls))
    return np.asarray(called) / len(calls)


def frequencies_of(counts: np.ndarray) -> np.ndarray:
    """Of the effect allele, from `genotype_counts`; 0 where nobody was called."""
    return (counts[:, 1] / 2 + counts[:, 2]) / np.maximum(counts.sum(axis=1), 1)


def centred(calls: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """float32 calls less twice their frequency, and 0 where missing."""
    values = calls.astype(np.float32)
    values -= (2 * frequencies).astype(np.float32)[:, None]
    if calls.min(initial=0) < 0:
        values.reshape(-1)[np.flatnonzero(calls < 0)] = 0
    return values
