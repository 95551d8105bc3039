"""Simulated genotypes as PLINK 1 files.

They are packed here because bed-reader's writer takes ten times as long as the simulation.
"""

from pathlib import Path

import numpy as np

from crossbiome.execution.progress import progress
from crossbiome.execution.threads import thread_budget, thread_map
from crossbiome.io.genotypes.plink import BED_START
from crossbiome.simulate.genotypes import BLOCK, SimulatedGenotypes

_ROWS_IN_CACHE = 64


def write_plink(genotypes: SimulatedGenotypes, prefix: Path) -> Path:
    """Write ``prefix`` .bed, .bim and .fam, and give the first. Allele 1 is the effect allele."""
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
