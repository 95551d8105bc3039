"""What chromosomes' names stand for."""

import re
from collections.abc import Iterable

# Also their unplaced pieces, such as chrX_random, and RefSeq's names for the human ones.
_NO_AUTOSOME = re.compile(r"(x|y|xy|par[12]|mt?|z|w|nc_00002[34]|nc_012920)([._].*)?")
_HUMAN_CODES = range(23, 27)  # PLINK's numbers for X, Y, XY and MT


def bare_name(name: str) -> str:
    """``chr1`` and BGEN's ``01`` as ``1``."""
    return re.sub(r"(?i)^(chr)?0*(?=.)", "", name)


def autosomes_among(names: Iterable[str]) -> list[str]:
    """All but the sex chromosomes and mitochondria. Numbers past 26 show a non-human host."""
    bare = {name: bare_name(name).casefold() for name in names}
    human = all(int(own) < _HUMAN_CODES.stop for own in bare.values() if own.isdecimal())
    codes = set(map(str, _HUMAN_CODES if human else ()))
    return [name for name, own in bare.items() if not (own in codes or _NO_AUTOSOME.fullmatch(own))]
