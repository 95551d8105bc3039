"""Close relatives, by the KING-robust estimator, which needs no allele frequencies.

Over the variants called in both people, kinship = 1/2 - Σ(g - h)² / (4 min(heterozygotes)).
It is 0.5 for one person, 0.25 for a parent or sibling, and 0.125 for a half-sibling.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.execution.kernel import intrinsic, kernel
from crossbiome.execution.threads import thread_map
from crossbiome.genetics.calls import frequencies_of, genotype_counts
from crossbiome.io.genotypes.collection import spread

SECOND_DEGREE = 2**-3.5
"""Halfway, on the log scale, between the second degree and the third."""
_MARKERS = 6144
_ROWS = 128
_PEOPLE_FOR_NOISE = 200


class Relatives(NamedTuple):
    pairs: pd.DataFrame
    """``sample_id``, ``relative`` and ``kinship``, with each pair once."""
    surplus: np.ndarray
    """A mask of the people without whom no pair is left."""
    least: float
    """The kinship that a pair must exceed: the second degree, or more if noise reaches that."""


def find_relatives(calls: np.ndarray, ids: np.ndarray, *, commonest: bool) -> Relatives:
    """The close relatives among ``ids``, who are the columns of ``calls``.

    Some thousands of variants are used: evenly spaced ones, or the ``commonest`` of each stretch.
    """
    if commonest:
        from_even = np.abs(frequencies_of(genotype_counts(calls)) - 0.5)
        stretches = np.array_split(np.arange(len(calls)), min(_MARKERS, len(calls)))
        calls = calls[[rows[from_even[rows].argmin()] for rows in stretches]]
    else:
        calls = calls[spread(0, len(calls) - 1, _MARKERS)]
    least = max(SECOND_DEGREE, chance_kinship(calls))
    pairs = related_pairs(calls, least)
    surplus = np.isin(np.arange(len(ids)), to_leave_out(pairs, ids.tolist()))
    named = pd.DataFrame({"sample_id": ids[pairs["first"]], "relative": ids[pairs["second"]]})
    return Relatives(named.assign(kinship=pairs["kinship"].round(4)), surplus, least)


def related_pairs(calls: np.ndarray, least: float = SECOND_DEGREE) -> pd.DataFrame:
    """``first`` and ``second``, columns of ``calls``, with a ``kinship`` above ``least``."""
    planes = _bit_planes(calls)

    def among_earlier(start: int) -> np.ndarray:
        kinship = _kinship(planes, start, min(start + _ROWS, len(planes)))
        second, first = np.nonzero(kinship > least)
        return np.column_stack([first, second + start, kinship[second, first]])

    pairs = np.vstack(thread_map(among_earlier, range(0, len(planes), _ROWS)))
    frame = pd.DataFrame(pairs, columns=["first", "second", "kinship"])
    return frame.astype({"first": int, "second": int})


def chance_kinship(calls: np.ndarray) -> float:
    """The kinship that noise alone gives to some pair of these people, in one study of twenty.

    Ancestry shifts both halves of the genome alike, so their difference shows the noise.
    """
    people = calls.shape[1]
    some = calls[:, :: -(-people // _PEOPLE_FOR_NOISE)]
    halves = [_kinship(_bit_planes(half), 0, some.shape[1]) for half in np.array_split(some, 2)]
    gaps = np.abs(halves[0] - halves[1])
    if not np.isfinite(gaps).any():
        return np.inf
    noise = np.median(gaps[np.isfinite(gaps)]) / special.ndtri(0.75) / 2
    return float(-noise * special.ndtri(0.1 / (people * (people - 1))))


def to_leave_out(pairs: pd.DataFrame, names: Sequence[str]) -> list[int]:
    """Few people whose absence leaves no pair: those with most relatives first, ties by name."""
    relatives = defaultdict(set)
    for first, second in zip(pairs["first"].tolist(), pairs["second"].tolist(), strict=True):
        relatives[first].add(second)
        relatives[second].add(first)
    leaving = []
    for degree in range(max(map(len, relatives.values()), default=0), 0, -1):
        tied = [person for person, kin in relatives.items() if len(kin) == degree]
        for person in sorted(tied, key=names.__getitem__, reverse=True):
            if len(relatives[person]) == degree:
                leaving.append(person)
                for relative in relatives.pop(person):
                    relatives[relative].remove(person)
    return leaving


def _bit_planes(calls: np.ndarray) -> np.ndarray:
    """People x (heterozygous, homozygous, two copies) x words of 64 variants."""
    people = np.ascontiguousarray(calls.T)
    none, one, two = (np.packbits(people == copies, axis=1) for copies in range(3))
    planes = np.stack([one, none | two, two], axis=1)
    return np.pad(planes, ((0, 0), (0, 0), (0, -planes.shape[2] % 64))).view(np.uint64)


@intrinsic
def _bits(_typing: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, words: builder.ctpop(words[0])


@kernel
def _kinship(planes: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Of each person from ``start`` to ``stop`` with each earlier one; NaN elsewhere."""
    kinship = np.full((stop - start, stop), np.nan, np.float32)
    for j in range(stop):
        for i in range(max(start, j + 1), stop):
            opposite = both = only_i = only_j = np.uint64(0)
            for word in range(planes.shape[2]):
                homozygous = planes[i, 1, word] & planes[j, 1, word]
                opposite += _bits(homozygous & (planes[i, 2, word] ^ planes[j, 2, word]))
                both += _bits(planes[i, 0, word] & planes[j, 0, word])
                only_i += _bits(planes[i, 0, word] & planes[j, 1, word])
                only_j += _bits(planes[i, 1, word] & planes[j, 0, word])
            squares = 4.0 * opposite + only_i + only_j
            kinship[i - start, j] = 0.5 - squares / (4.0 * (both + min(only_i, only_j)))
    return kinship
