"""Putting contigs and bins in an order, and under names, that their sequences alone decide.

MEGAHIT's order and strands vary with the timing of its threads. The workflow runs this module.
"""

import hashlib
import sys
from pathlib import Path

import dnaio

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_ID_DIGITS = 10  # as `SET_ID` expects, whose module is slow to import


def read_sequences(path: Path) -> list[str]:
    """Those of a FASTA file. MEGAHIT's headers give their lengths, which shows a short write."""
    with dnaio.open(path, fileformat="fasta") as reader:
        records = list(reader)
    for record in records:
        stated = record.name.partition(" len=")[2]
        if not record.sequence or stated not in ("", str(len(record))):
            raise ValueError(f"{path} is cut short.")
    return [record.sequence for record in records]


def sort_contigs(source: Path, target: Path) -> None:
    strands = [min(bases, bases.translate(_COMPLEMENT)[::-1]) for bases in read_sequences(source)]
    strands.sort(key=lambda sequence: (-len(sequence), sequence))
    with target.open("w") as out:
        out.writelines(f">contig{n}\n{sequence}\n" for n, sequence in enumerate(strands, 1))


def gather_bins(folder: Path, target: Path, sources: str) -> None:
    """One FASTA file of all bins, with headers ``bin_SET_NUMBER.CONTIG``.

    A set is named after its contents and ``sources``, so that two sets never pass for one.
    """
    digests = {_digest(sorted(read_sequences(path))): path for path in folder.glob("*.fa")}
    name = f"bin_x{_digest([sources, *sorted(digests)])[:_ID_DIGITS]}"
    with target.open("w") as out:
        for number, (_, path) in enumerate(sorted(digests.items()), 1):
            contigs = enumerate(sorted(read_sequences(path)), 1)
            out.writelines(f">{name}_{number}.{n}\n{bases}\n" for n, bases in contigs)


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(" ".join(texts).encode()).hexdigest()


if __name__ == "__main__":
    step, source, target, *sources = sys.argv[1:]
    if step == "sort":
        sort_contigs(Path(source), Path(target))
    else:
        gather_bins(Path(source), Path(target), *sources)
