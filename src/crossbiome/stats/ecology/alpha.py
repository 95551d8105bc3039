"""Diversity within each sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.units import Matrix


def alpha_diversity(values: Matrix, *, counts: bool = False) -> pd.DataFrame:
    """One row for each sample of a samples x features table, which has no empty sample.

    With S features present in shares p: ``shannon`` H = -Σ p ln p; ``simpson`` 1 - Σ p²; ``heip``
    (exp(H) - 1) / (S - 1), NaN where S = 1; ``richness`` S. With ``counts``, also the
    bias-corrected ``chao1``, S + f₁(f₁ - 1) / (2(f₂ + 1)) for f₁ singletons and f₂ doubletons.

    Examples
    --------
    >>> alpha_diversity(np.array([[1, 1, 0]]), counts=True).round(3).loc[0].tolist()
    [0.693, 0.5, 1.0, 2.0, 3.0]
    """
    if isinstance(values, sparse.csr_array):
        present = values.data > 0
        amounts, ends = values.data[present], np.r_[0, present.cumsum()][values.indptr]
    else:
        present = values > 0
        amounts, ends = values[present], np.r_[0, np.count_nonzero(present, axis=1).cumsum()]
    richness = np.diff(ends)
    if not richness.all():
        raise ValueError("An empty sample has no diversity.")

    def by_sample(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, ends[:-1], dtype=float)

    shares = amounts / np.repeat(by_sample(amounts), richness)
    shannon = np.abs(by_sample(shares * np.log(shares)))
    indices = {
        "shannon": shannon,
        "simpson": 1 - by_sample(shares**2),
        "heip": np.expm1(shannon) / np.where(richness > 1, richness - 1, np.nan),
        "richness": richness,
    }
    if counts:
        once, twice = by_sample(amounts == 1), by_sample(amounts == 2)
        indices["chao1"] = richness + once * (once - 1) / (2 * (twice + 1))
    return pd.DataFrame(indices)


def rarefy(counts: Matrix, depth: int, seeds: Sequence[int]) -> sparse.csr_array:
    """``depth`` reads of each sample, drawn without replacement with that sample's seed."""
    drawn = sparse.csr_array(counts, dtype=float, copy=True)
    drawn.sort_indices()
    for start, end, seed in zip(drawn.indptr[:-1], drawn.indptr[1:], seeds, strict=True):
        reads = drawn.data[start:end].astype(np.int64)
        drawn.data[start:end] = np.random.default_rng(seed).multivariate_hypergeometric(
            reads, depth
        )
    drawn.eliminate_zeros()
    return drawn
