"""Lineages that stand in a table's columns."""

import re

from crossbiome.data.columns import MISSING
from crossbiome.data.lineage import RANK_NAMES, RANKS, is_lineage, lineage_text
from crossbiome.io.headings import names_lineages
from crossbiome.io.tables.table import Facts

# A rank prefix, or the taxon id that mOTUs puts before each name.
_DECORATION = re.compile(r"^(?:[a-z]__|D_\d+__|(?:\d+|NA) (?=[A-Z\[]))")
_NUMBERED_RANK = re.compile(r"(?:rank|taxonomy|level|ta)[ _]?([1-7])")


def rank_of(heading: str) -> str | None:
    folded = heading.strip().casefold()
    numbered = _NUMBERED_RANK.fullmatch(folded)
    return RANKS[int(numbered[1]) - 1] if numbered else RANK_NAMES.get(folded)


def lineages_in(facts: Facts) -> list[str] | None:
    """Each feature's lineage, from one column of lineages or from one column a rank."""
    for heading, cells in facts.items():
        some = [cell for cell in cells[:200] if cell]
        if 2 * sum(map(is_lineage, some)) > len(some) and any(re.search("[;|]", c) for c in some):
            return cells
        if heading == "lineage":
            return cells
    by_rank: Facts = {}
    for heading, cells in facts.items():
        if (rank := rank_of(heading)) and any(cell.casefold() not in MISSING for cell in cells):
            by_rank.setdefault(rank, cells)
    if not by_rank:
        return next((cells for heading, cells in facts.items() if names_lineages(heading)), None)
    blank = [""] * len(next(iter(by_rank.values())))
    ranks = RANKS[: max(map(RANKS.index, by_rank)) + 1]
    rows = zip(*(by_rank.get(rank, blank) for rank in ranks), strict=True)
    return [lineage_text(tuple(_DECORATION.sub("", name) for name in row)) for row in rows]
