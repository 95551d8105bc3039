"""Invented genomes: bacteria, a host, and phages whose genes resemble reference proteins."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from crossbiome.data.lineage import Lineage

BASES = np.frombuffer(b"ACGT", np.uint8)
# The standard genetic code, for the codons in the order AAA, AAC, AAG, AAT, ACA and so on.
_CODE = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"
_CODONS = {
    amino: [
        "".join(codon)
        for codon, own in zip(product("ACGT", repeat=3), _CODE, strict=True)
        if own == amino
    ]
    for amino in sorted(set(_CODE) - {"*"})
}
_BACTERIA, _BACTERIUM_BASES, _HIDDEN_BASES, _HOST_BASES = 8, 30_000, 250_000, 50_000
_FAMILIES = ("Alphaviridae", "Betaviridae", "Gammaviridae")
_GENES, _RESIDUES = 8, 250


@dataclass(frozen=True)
class Organism:
    """``kind`` is known, hidden, phage or host. A phage has ``proteins`` of a close relative."""

    name: str
    kind: str
    lineage: Lineage
    genome: str
    proteins: tuple[str, ...] = ()


def _dna(rng: np.random.Generator, length: int, gc: float) -> str:
    shares = np.array([1 - gc, gc, gc, 1 - gc]) / 2
    return rng.choice(BASES, length, p=shares).tobytes().decode()


def _bacteria(rng: np.random.Generator) -> list[Organism]:
    """Two species a genus, which share a tenth of their genomes, as relatives do."""
    found = []
    for genus in range(1, _BACTERIA // 2 + 1):
        gc = rng.uniform(0.35, 0.65)
        shared = _dna(rng, _BACTERIUM_BASES // 10, gc)
        above = ("Bacteria", "Simulota", "Simulia", "Simulales", "Simulaceae", f"Genus{genus}")
        for epithet in ("primus", "secundus"):
            genome = shared + _dna(rng, _BACTERIUM_BASES - len(shared), gc)
            name = f"Genus{genus} {epithet}"
            found.append(Organism(name.replace(" ", "_"), "known", (*above, name), genome))
    return found


def _mutated(rng: np.random.Generator, protein: str, share: float) -> str:
    others = rng.choice(list(_CODONS), len(protein))
    return "".join(np.where(rng.random(len(protein)) < share, others, list(protein)))


def _gene(rng: np.random.Generator, protein: str) -> str:
    """With a ribosome binding site, so that a gene caller finds it."""
    picks = rng.integers(12, size=len(protein))
    codons = (_CODONS[a][n % len(_CODONS[a])] for a, n in zip(protein, picks, strict=True))
    return f"{_dna(rng, 30, 0.3)}TAAGGAGGTAAAATATG{''.join(codons)}TAA"


def _phages(rng: np.random.Generator) -> list[Organism]:
    """Two genera a family, whose proteins descend from the family's."""
    found: list[Organism] = []
    for family in _FAMILIES:
        ancestors = [_mutated(rng, "A" * _RESIDUES, 1) for _ in range(_GENES)]
        for number in (1, 2):
            genus = f"{family.removesuffix('viridae')}{number}virus"
            relative = [_mutated(rng, protein, 0.25) for protein in ancestors]
            genome = "".join(_gene(rng, _mutated(rng, protein, 0.1)) for protein in relative)
            lineage = ("Viruses", "Simuviricota", "Simuviricetes", "Simuvirales", family, genus)
            species = (*lineage, f"{genus} simulatus")
            found.append(Organism(f"phage{len(found) + 1}", "phage", species, genome, (*relative,)))
    return found


def invent_organisms(rng: np.random.Generator, hidden: str | None) -> list[Organism]:
    """``hidden`` is a genome to use for the organism that is in no database."""
    return [
        *_bacteria(rng),
        *_phages(rng),
        Organism("host", "host", (), _dna(rng, _HOST_BASES, 0.41)),
        Organism("hidden", "hidden", (), hidden or _dna(rng, _HIDDEN_BASES, 0.55)),
    ]
