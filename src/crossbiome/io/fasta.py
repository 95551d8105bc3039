"""FASTA files, one sequence at a time."""

from collections.abc import Iterator

from crossbiome.errors import InputError
from crossbiome.io.files import InputFile

_WIDTH = 80


def read_fasta(file: InputFile) -> Iterator[tuple[str, str]]:
    """Each header, without its ``>``, and its sequence."""
    header = None
    parts: list[str] = []
    for number, line in enumerate(file.lines(), 1):
        if line.startswith(">"):
            if header is not None:
                yield header, "".join(parts)
            header, parts = line[1:].strip(), []
            if not header:
                raise InputError(f"{file.name}, line {number}: the sequence has no name. Name it.")
        elif header is not None:
            parts += line.split()
        elif line.strip():
            raise InputError(f"{file.name} is no FASTA file: line {number} should begin with '>'.")
    if header is None:
        raise InputError(f"{file.name} holds no sequence.")
    yield header, "".join(parts)


def fasta_text(name: object, sequence: str) -> str:
    lines = (sequence[start : start + _WIDTH] for start in range(0, len(sequence), _WIDTH))
    return "\n".join([f">{name}", *lines, ""])
