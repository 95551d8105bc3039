"""Principal components of genotypes, by block Lanczos iteration.

``calls`` is as in `crossbiome.genetics.calls`. With f a variant's frequency, its calls are
standardised as z = (g - 2f) / sqrt(2f(1 - f)), and missing ones as 0.
"""

from dataclasses import dataclass

import numpy as np

from crossbiome.execution.threads import thread_map
from crossbiome.genetics.calls import centred, frequencies_of, genotype_counts, row_blocks

_SPARE_DIRECTIONS = 6
_MOST_PASSES = 30
_LEAST_GAIN = 0.01  # of any eigenvalue in one pass, relative to it
_PARTS = 16  # of each sum over variants; fixed, so that rounding does not depend on the threads


@dataclass(frozen=True)
class Components:
    scores: np.ndarray
    """Samples x components: Z' loadings / sqrt(variants). Their variances are near ``shares``."""
    loadings: np.ndarray
    """Variants x components, with columns of length 1 whose largest entry is positive."""
    shares: np.ndarray
    """Of the standardised calls' variance."""
    frequencies: np.ndarray


def principal_components(calls: np.ndarray, count: int, seed: int = 0) -> Components:
    """The first ``count`` components, or as many as the calls have.

    Components that stand clear of the noise are exact. Those within it have nearly equal
    eigenvalues, and come out as mixtures of one another.
    """
    counts = genotype_counts(calls)
    frequencies = frequencies_of(counts)
    scale = _scale(frequencies)
    axes = _leading_axes(calls, frequencies, count, np.random.default_rng(seed))
    loadings = np.concatenate(
        [centred(calls[rows], frequencies[rows]) @ axes for rows in row_blocks(calls)]
    )
    loadings *= scale[:, None]
    largest = loadings[np.abs(loadings).argmax(axis=0), np.arange(loadings.shape[1])]
    loadings /= np.linalg.norm(loadings.astype(float), axis=0) * np.sign(largest)
    scores = project(calls, loadings, frequencies)
    squares = (counts * ((np.arange(3) - 2 * frequencies[:, None]) * scale[:, None]) ** 2).sum()
    shares = np.square(scores, dtype=float).sum(axis=0) * len(calls) / squares
    order = np.argsort(-shares)
    return Components(scores[:, order], loadings[:, order], shares[order], frequencies)


def component_names(count: int) -> list[str]:
    return [f"PC{number + 1}" for number in range(count)]


def project(calls: np.ndarray, loadings: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Samples x components, from the ``loadings`` and ``frequencies`` of `Components`."""
    weights = (loadings * (_scale(frequencies) / np.sqrt(len(calls)))[:, None]).astype(np.float32)
    scores = np.zeros((loadings.shape[1], calls.shape[1]), np.float32)
    for rows in row_blocks(calls):
        scores += weights[rows].T @ centred(calls[rows], frequencies[rows])
    return np.ascontiguousarray(scores.T)


def _scale(frequencies: np.ndarray) -> np.ndarray:
    variance = 2 * frequencies * (1 - frequencies)
    return (np.where(variance > 0, variance, np.inf) ** -0.5).astype(np.float32)


def _leading_axes(
    calls: np.ndarray, frequencies: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Samples x components: eigenvectors of Z'Z within a growing Krylov space."""
    samples = calls.shape[1]
    basis, images = np.empty((samples, 0)), np.empty((samples, 0))
    block = random.standard_normal((samples, count + _SPARE_DIRECTIONS))
    before = np.zeros(1)
    for _ in range(_MOST_PASSES):
        block = block[:, : samples - basis.shape[1]]
        for _ in range(2):  # once leaves rounding errors where the space has stopped growing
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = np.hstack([basis, block])
        block = _times_gram(calls, frequencies, block)
        images = np.hstack([images, block])
        values, vectors = np.linalg.eigh(basis.T @ images)
        real = values > 1e-6 * max(values[-1], 0)
        values, vectors = values[real][::-1][:count], vectors[:, real][:, ::-1][:, :count]
        settled = len(values) == len(before) and (values - before <= _LEAST_GAIN * values).all()
        if settled or basis.shape[1] == samples:
            break
        before = values
    return (basis @ vectors).astype(np.float32)


def _times_gram(calls: np.ndarray, frequencies: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Z'Z ``vectors``, with Z made one block at a time."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    weights = _scale(frequencies)[:, None] ** 2
    blocks = row_blocks(calls)

    def add_up(part: int) -> np.ndarray:
        total = np.zeros(vectors.shape, np.float32)
        for rows in blocks[part::_PARTS]:
            values = centred(calls[rows], frequencies[rows])
            total += values.T @ (values @ vectors * weights[rows])
        return total

    return np.sum(thread_map(add_up, range(min(_PARTS, len(blocks)))), axis=0, dtype=float)
