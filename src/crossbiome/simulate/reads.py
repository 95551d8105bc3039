"""Communities of known make-up, and short reads from them."""

import numpy as np
import pandas as pd

from crossbiome.simulate.reads_genomes import BASES, Organism

READ_LENGTH, LONGEST_FRAGMENT = 150, 400
_ERROR_RATE, _POOR_READS = 0.002, 0.02
_HOST, _PHAGES = 0.05, 0.1
_HIDDEN_ODDS, _HIDDEN_SPREAD = 0.15, 0.4
_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGT", b"TGCA"), np.uint8)


def community_shares(
    rng: np.random.Generator, organisms: list[Organism], samples: pd.DataFrame, effect: float
) -> np.ndarray:
    """Samples x organisms. Being a case multiplies the hidden organism's odds by ``effect``.

    It changes no ratio among the other organisms, which are log-normal around a cohort's means.
    """
    kinds = np.array([organism.kind for organism in organisms])
    cohort = pd.factorize(samples["cohort"])[0]
    means = rng.normal(0, 0.7, len(kinds)) + rng.normal(0, 0.3, (cohort.max() + 1, len(kinds)))
    shares = np.exp(means[cohort] + rng.normal(0, 0.7, (len(samples), len(kinds))))
    for kind, whole in (("known", 1 - _HOST - _PHAGES), ("phage", _PHAGES), ("host", _HOST)):
        own = kinds == kind
        shares[:, own] *= whole / shares[:, own].sum(axis=1, keepdims=True)
    odds = _HIDDEN_ODDS * np.where(samples["diagnosis"] == "case", effect, 1)
    shares[:, kinds == "hidden"] = (odds * rng.lognormal(0, _HIDDEN_SPREAD, len(odds)))[:, None]
    return shares / shares.sum(axis=1, keepdims=True)


def sequence_reads(
    rng: np.random.Generator, organisms: list[Organism], counts: np.ndarray, first: int
) -> list[bytes]:
    """Both FASTQ texts of ``counts`` pairs from each organism, numbered from ``first``."""
    sizes = np.array([len(organism.genome) for organism in organisms])
    bases = np.frombuffer("".join(organism.genome for organism in organisms).encode(), np.uint8)
    source = rng.permutation(np.repeat(np.arange(len(organisms)), counts))
    lengths = rng.integers(2 * READ_LENGTH, LONGEST_FRAGMENT + 1, len(source))
    starts = (np.cumsum(sizes) - sizes)[source] + rng.integers(sizes[source] - lengths + 1)
    steps = np.arange(READ_LENGTH)
    left = bases[starts[:, None] + steps]
    right = _COMPLEMENT[bases[(starts + lengths - 1)[:, None] - steps]]
    flipped = (rng.random(len(source)) < 0.5)[:, None]
    poor = rng.random(len(source)) < _POOR_READS
    qualities = [b"#" * READ_LENGTH if own else b"F" * READ_LENGTH for own in poor]
    texts = []
    for mate, reads in enumerate((np.where(flipped, right, left), np.where(flipped, left, right))):
        errors = rng.integers(reads.size or 1, size=rng.binomial(reads.size, _ERROR_RATE))
        reads.ravel()[errors] = rng.choice(BASES, len(errors))
        records = (
            b"@read%d/%d\n%b\n+\n%b\n" % (number, mate + 1, read.tobytes(), quality)
            for number, (read, quality) in enumerate(zip(reads, qualities, strict=True), first)
        )
        texts.append(b"".join(records))
    return texts
