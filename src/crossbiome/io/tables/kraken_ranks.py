"""The ranks that Debian's Kraken 2.1.2 leaves out of a report.

In the top three levels it drops the code's letter, and keeps the number of steps from the nearest
main rank. So an empty code is some main rank, and the rows around it often tell which.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crossbiome.data.lineage import DOMAINS, SPECIES, parse_lineage
from crossbiome.data.taxon_paths import NO_RANK

_LETTERS = {letter: depth for depth, letter in enumerate("DPCOFGS")} | {"K": NO_RANK}


class Clade(NamedTuple):
    """``depth`` is a position in `RANKS`, `NO_RANK`, or None where the code is empty."""

    indent: int
    code: str
    name: str
    depth: int | None


def restored_depths(clades: Sequence[Clade]) -> list[int | None]:
    """Each row's depth. It stays None where several ranks would fit."""
    depths = [_by_name(clade.name) if clade.depth is None else clade.depth for clade in clades]
    if None not in depths:
        return depths
    ancestors = _ancestors(clades)
    deepest = [SPECIES] * len(clades)
    for row in reversed(range(len(clades))):
        code, above, own = clades[row].code, ancestors[row], depths[row]
        steps = int(code[1:]) if code[1:].isdigit() else 0
        if 0 < steps <= len(above) and depths[above[-steps]] is None:  # F1 is a family's child
            depths[above[-steps]] = _LETTERS.get(code[0])
        if own != NO_RANK:
            for ancestor in above:
                bound = deepest[row] if own is None else own
                deepest[ancestor] = min(deepest[ancestor], bound - 1)
    for row, above in enumerate(ancestors):
        highest = 1 + max((own for a in above if (own := depths[a]) is not None), default=NO_RANK)
        if depths[row] is None and deepest[row] <= highest:
            depths[row] = highest if deepest[row] == highest else NO_RANK  # a kingdom, like Fungi
    return depths


def _by_name(name: str) -> int | None:
    if name in DOMAINS:
        return 0
    return len(parse_lineage(name)) - 1 if name[1:3] == "__" else None  # GTDB's prefixes


def _ancestors(clades: Sequence[Clade]) -> list[list[int]]:
    path: list[int] = []
    found = []
    for row, clade in enumerate(clades):
        path = [other for other in path if clades[other].indent < clade.indent]
        found.append(path)
        path = [*path, row]
    return found
