"""One site of a file that is read from start to end."""

from functools import cache
from itertools import combinations_with_replacement, count
from math import comb
from typing import Any, NamedTuple

import numpy as np

POLYPLOID = "polyploid genotypes"


class Record(NamedTuple):
    """``dosages`` is alternative alleles x samples, from 0 to 2 at any ploidy, or NaN.

    ``form`` is what the file gave, such as calls.
    """

    chrom: str
    pos: int
    name: str
    alleles: list[str]
    dosages: np.ndarray
    form: str
    quality: Any = None
    filters: str = "."


def expected_copies(probabilities: np.ndarray, alleles: int) -> np.ndarray | None:
    """Dosages from samples x unphased genotypes, or None if no ploidy has so many genotypes."""
    if (copies := _copies(alleles, probabilities.shape[1])) is None:
        return None
    with np.errstate(invalid="ignore"):  # all zeros stand for a missing genotype
        return copies @ probabilities.T / probabilities.sum(axis=1)


@cache
def _copies(alleles: int, genotypes: int) -> np.ndarray | None:
    """VCF and BGEN both order diploid genotypes 00, 01, 11, 02, 12, 22, and others likewise."""
    ploidy = next(n for n in count(1) if comb(alleles + n - 1, n) >= genotypes)
    sets = sorted(combinations_with_replacement(range(alleles), ploidy), key=lambda own: own[::-1])
    if len(sets) != genotypes:
        return None
    return np.array([[own.count(a) for own in sets] for a in range(1, alleles)]) * 2 / ploidy
