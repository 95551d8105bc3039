"""Putting contigs and bins in an order, and under names, that their sequences alone decide.

MEGAHIT's order and strands vary with the timing of its threads. The workflow runs this module.
"""

import hashlib
import sys
from pathlib import Path

import dnaio

_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def _sequences(path: Path) -> list[str]:
    with dnaio.open(path, fileformat="fasta") as records:
        return [record.sequence for record in records]


def sort_contigs(source: Path, target: Path) -> None:
    strands = [min(own, own.translate(_COMPLEMENT)[::-1]) for own in _sequences(source)]
    strands.sort(key=lambda sequence: (-len(sequence), sequence))
    with target.open("w") as out:
        out.writelines(f">contig{n}\n{sequence}\n" for n, sequence in enumerate(strands, 1))


def gather_bins(folder: Path, target: Path) -> None:
    """One FASTA file of all bins, with headers ``BIN.CONTIG``.

    A bin is named after its contents, so that bins of different assemblies never pass for one.
    """
    with target.open("w") as out:
        for path in sorted(folder.glob("*.fa")):
            contigs = sorted(_sequences(path))
            digest = hashlib.sha256(" ".join(contigs).encode()).hexdigest()
            out.writelines(f">bin_x{digest[:10]}.{n}\n{own}\n" for n, own in enumerate(contigs, 1))


if __name__ == "__main__":
    {"sort": sort_contigs, "gather": gather_bins}[sys.argv[1]](*map(Path, sys.argv[2:]))
