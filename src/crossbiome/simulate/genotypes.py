"""Admixed genotypes with known ancestry, made one block at a time.

Each population's allele frequency is a Balding-Nichols draw around an ancestral one,
Beta(p(1 - F)/F, (1 - p)(1 - F)/F). A person with ancestry q carries the effect allele on each
haplotype with probability q . frequencies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd

from crossbiome.execution.kernel import kernel
from crossbiome.execution.progress import progress
from crossbiome.execution.threads import thread_budget, thread_map
from crossbiome.io.genotypes.plink import BED_START
from crossbiome.options.declaring import Range
from crossbiome.options.simulating import People, PopulationOptions, Populations, Variants

BLOCK = 2048  # variants
RUN = 16  # neighbours that siblings inherit together, and that linkage disequilibrium spans
_STEPS = 1 << 16  # of a random uniform
_CHROMOSOMES = 22
_SPACING = 1000  # base pairs
_ALLELES = np.array([("A", "G"), ("G", "A"), ("C", "T"), ("T", "C"), ("A", "C"), ("T", "G")])
_ROWS_IN_CACHE = 64


@dataclass(frozen=True, kw_only=True)
class SimulatedGenotypes(PopulationOptions):
    """Iterate over `blocks`, or ask for any one with `calls`. Each depends on (seed, number).

    It takes the options of ``simulate genotypes`` that describe the genotypes, and the three sizes
    also by position.

    Examples
    --------
    >>> model = SimulatedGenotypes(people=50, variants=3000, siblings=0.1)
    >>> [calls.shape for calls in model.blocks()]
    [(2048, 50), (952, 50)]
    """

    people: People = field(default=PopulationOptions.people, kw_only=False)
    variants: Variants = field(default=PopulationOptions.variants, kw_only=False)
    populations: Populations = field(default=PopulationOptions.populations, kw_only=False)
    seed: Annotated[int, Range(0, 2**63)] = 0

    @cached_property
    def samples(self) -> pd.Index:
        width = len(str(self.people))
        return pd.Index([f"P{i + 1:0{width}}" for i in range(self.people)], name="sample_id")

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each person, from 0, which siblings share. The last people are siblings
        of the first."""
        return np.arange(self.people) % (self.people - self._pairs)

    @property
    def family_names(self) -> list[str]:
        return [f"F{name[1:]}" for name in self.samples[self.families]]

    @property
    def population_names(self) -> list[str]:
        return [f"population{number + 1}" for number in range(self.populations)]

    @cached_property
    def ancestry(self) -> np.ndarray:
        """People x populations: the true proportions."""
        random, size = np.random.default_rng([self.seed, 0]), self.people - self._pairs
        if self.admixture == 0:
            return np.eye(self.populations)[random.integers(self.populations, size=size)][
                self.families
            ]
        return random.dirichlet(np.full(self.populations, self.admixture), size)[self.families]

    @property
    def block_count(self) -> int:
        return -(-self.variants // BLOCK)

    def blocks(self) -> Iterator[np.ndarray]:
        """The `calls` of each block in turn."""
        return map(self.calls, range(self.block_count))

    def calls(self, number: int, *, complete: bool = False) -> np.ndarray:
        """int8, variants x people: copies of the effect allele, or -1 unless ``complete``."""
        frequencies = self.frequencies(number).astype(np.float32)
        random = np.random.default_rng([self.seed, 2, number])
        keys = random.integers(1 << 64, size=BLOCK, dtype=np.uint64)
        shared = random.integers(4, size=(BLOCK // RUN, self._pairs), dtype=np.uint8)
        calls = np.empty((len(frequencies), self.people), np.int8)
        missing = 0 if complete else round(self.missing_calls * _STEPS)
        ancestry = np.ascontiguousarray(self.ancestry.T * _STEPS, np.float32)
        uses = 5 if self.ld else 3 if missing else 2
        uniforms = np.empty((uses, -(-self.people // 4) * 4), np.uint16)
        _draw(
            frequencies,
            ancestry,
            keys,
            shared,
            round(self.ld * _STEPS),
            missing,
            uniforms.reshape(-1).view(np.uint64),
            uniforms,
            np.empty(self.people, np.float32),
            np.zeros(self.people, np.uint8),
            calls,
        )
        return calls

    def frequencies(self, number: int) -> np.ndarray:
        """Variants x populations: the true frequencies of the effect allele in one block."""
        random = np.random.default_rng([self.seed, 1, number])
        repeat = RUN if self.ld else 1
        mix, spread = self.ancestry.mean(axis=0), (1 - self.fst) / self.fst
        found = np.empty((0, self.populations))
        while len(found) < BLOCK // repeat:
            if self.spectrum == "uniform":
                ancestral = random.uniform(self.min_maf, 0.5, (BLOCK // repeat, 1))
            else:
                ancestral = 0.5 * (2 * self.min_maf) ** random.random((BLOCK // repeat, 1))
            drawn = np.repeat(ancestral, self.populations, axis=1)
            if self.populations > 1:
                drawn = random.beta(drawn * spread, (1 - drawn) * spread)
            found = np.vstack([found, drawn[np.abs(drawn @ mix - 0.5) <= 0.5 - self.min_maf]])
        found = np.where(random.random((len(found), 1)) < 0.5, found, 1 - found)
        return np.repeat(found, repeat, axis=0)[: min(BLOCK, self.variants - number * BLOCK)]

    def describe(self, positions: np.ndarray) -> pd.DataFrame:
        """The variants at these ``positions`` in the whole, counted from 0."""
        length = -(-self.variants // (_CHROMOSOMES * RUN)) * RUN
        alleles = _ALLELES[positions % len(_ALLELES)]
        return pd.DataFrame(
            {
                "variant": [f"snp{position + 1}" for position in positions.tolist()],
                "chrom": (positions // length + 1).astype(str),
                "pos": (positions % length + 1) * _SPACING,
                "effect_allele": alleles[:, 0],
                "other_allele": alleles[:, 1],
            }
        )

    @property
    def _pairs(self) -> int:
        return int(self.siblings * self.people / 2)


@kernel
def _draw(
    frequencies: np.ndarray,
    ancestry: np.ndarray,
    keys: np.ndarray,
    shared: np.ndarray,
    copying: int,
    missing: int,
    words: np.ndarray,
    uniforms: np.ndarray,
    chances: np.ndarray,
    haplotypes: np.ndarray,
    calls: np.ndarray,
) -> None:
    """Fill ``calls``. A person's two alleles are the low bits of ``haplotypes``.

    SplitMix64 fills ``words``, which share memory with the 16-bit ``uniforms``: a row for each
    allele, then one for missing calls, then one for whether each allele copies its neighbour.
    """
    people, pairs = len(chances), shared.shape[1]
    for j in range(len(calls)):
        key = keys[j]
        for i in range(len(words)):
            z = key + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            words[i] = z ^ (z >> np.uint64(31))
        for i in range(people):
            chances[i] = -0.5
        for k in range(len(ancestry)):
            frequency = frequencies[j, k]
            for i in range(people):
                chances[i] += frequency * ancestry[k, i]
        if copying and j % RUN:
            for i in range(people):
                fresh = (uniforms[0, i] < chances[i]) + 2 * (uniforms[1, i] < chances[i])
                copied = (uniforms[3, i] < copying) + 2 * (uniforms[4, i] < copying)
                haplotypes[i] = haplotypes[i] & copied | fresh & ~copied
        else:
            for i in range(people):
                haplotypes[i] = (uniforms[0, i] < chances[i]) + 2 * (uniforms[1, i] < chances[i])
        younger, same = haplotypes[people - pairs :], shared[j // RUN]
        for i in range(pairs):
            younger[i] = haplotypes[i] & same[i] | younger[i] & ~same[i]
        for i in range(people):
            calls[j, i] = (haplotypes[i] & 1) + (haplotypes[i] >> 1)
        for i in range(people if missing else 0):
            calls[j, i] |= -1 * (uniforms[2, i] < missing)


def write_plink(genotypes: SimulatedGenotypes, prefix: Path) -> Path:
    """Write ``prefix`` .bed, .bim and .fam, and give the first. Allele 1 is the effect allele.

    The calls are packed here because bed-reader's writer takes ten times as long as drawing them.
    """
    bed, bim, fam = (Path(f"{prefix}.{ending}") for ending in ("bed", "bim", "fam"))
    people = zip(genotypes.family_names, genotypes.samples, strict=True)
    fam.write_text("".join(f"{family}\t{name}\t0\t0\t0\t-9\n" for family, name in people))

    def block(number: int) -> tuple[bytes, bytes]:
        calls = genotypes.calls(number)
        variants = genotypes.describe(number * BLOCK + np.arange(len(calls)))
        columns = (variants[name].tolist() for name in variants)
        lines = (f"{c}\t{v}\t0\t{p}\t{a}\t{b}\n" for v, c, p, a, b in zip(*columns, strict=True))
        starts = range(0, len(calls), _ROWS_IN_CACHE)
        packed = b"".join(_packed(calls[start : start + _ROWS_IN_CACHE]) for start in starts)
        return packed, "".join(lines).encode()

    count, step = genotypes.block_count, thread_budget()
    with bed.open("wb") as codes, bim.open("wb") as names, progress("Genotypes", count) as advance:
        codes.write(BED_START)
        for first in range(0, count, step):
            for packed, text in thread_map(block, range(first, min(first + step, count))):
                codes.write(packed)
                names.write(text)
                advance()
    return bed


def _packed(calls: np.ndarray) -> bytes:
    """Two bits a person, lowest first: 0, 2 and 3 for two, one and no copies, and 1 if missing."""
    codes = np.zeros((len(calls), -(-calls.shape[1] // 4) * 4), np.uint8)
    copies = calls.view(np.uint8)  # a missing call, -1, is 255
    codes[:, : calls.shape[1]] = (copies < 2) * np.uint8(2) + ((copies == 0) | (copies > 2))
    # The product gathers the four codes of a word in its highest byte.
    return (codes.view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8).tobytes()
