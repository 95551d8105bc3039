"""Whether one taxon id means one taxon in two tables.

NCBI keeps a taxon's id when it renames it. A custom database numbers its taxa itself, so there the
same id may stand for any other taxon. Names are given as `name_key` writes them.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crossbiome.data.lineage import Lineage

MOST_CONFLICTS = 0.1
"""The share of names that may have another id elsewhere, as NCBI merges and splits a few taxa."""
_STEM, _LONGEST_ENDING = 5, 3
_BARE_ID = re.compile(r"(?:ncbi|taxid|txid)? ?\d+")
_BINOMIAL = re.compile(
    r"(?:candidatus )?(?!uncultured|unclassified|candidatus)[a-z]+(?: [a-z])? "
    r"(?!(?:sp|bacterium|archaeon|unclassified|incertae|group|phage|virus)\b)([a-z]{3,})\b(.*)"
)


class Taxon(NamedTuple):
    name: str
    lineage: Lineage


def look_serial(taxids: Iterable[str]) -> bool:
    """NCBI's ids are scattered over millions; serial ones lie close together."""
    numbers = {int(taxid) for taxid in taxids if taxid.isdecimal()}
    return len(numbers) > 1 and max(numbers) - min(numbers) < 10 * len(numbers)


def ids_borne_out(one: Mapping[str, Taxon], other: Mapping[str, Taxon]) -> set[str]:
    """The ids that stand for the same taxon in both tables."""
    ids = {taxon.name: taxid for taxid, taxon in one.items()}
    conflicts = [ids[taxon.name] != taxid for taxid, taxon in other.items() if taxon.name in ids]
    shared = {taxid: (one[taxid], other[taxid]) for taxid in one.keys() & other.keys()}
    alike = [_resemble(a.name, b.name) for a, b in shared.values()]
    one_numbering = (
        sum(conflicts) <= MOST_CONFLICTS * len(conflicts)
        and 2 * sum(alike) >= len(alike)
        and not look_serial(shared.keys() if len(shared) > 2 else one.keys() | other.keys())
    )
    return {taxid for taxid, pair in shared.items() if _may_be_renamed(*pair, one_numbering)}


def _may_be_renamed(one: Taxon, other: Taxon, one_numbering: bool) -> bool:
    if _unrelated(one.lineage, other.lineage):
        return False
    first, second = _BINOMIAL.fullmatch(one.name), _BINOMIAL.fullmatch(other.name)
    if not (first and second):  # higher ranks and provisional names can change altogether
        return one_numbering
    # A species that moves to another genus keeps its epithet, and its strains keep their names.
    return _same_epithet(first[1], second[1]) and (one_numbering or first[2] == second[2])


def _resemble(one: str, other: str) -> bool:
    if one == other or _BARE_ID.fullmatch(one) or _BARE_ID.fullmatch(other):
        return True
    first, second = _BINOMIAL.fullmatch(one), _BINOMIAL.fullmatch(other)
    return _same_epithet(first[1], second[1]) if first and second else one[:_STEM] == other[:_STEM]


def _same_epithet(one: str, other: str) -> bool:
    """Its ending follows the gender of the genus: *rectale* becomes *rectalis*."""
    stem = max(4, len(one) - _LONGEST_ENDING, len(other) - _LONGEST_ENDING)
    return one[:stem] == other[:stem]


def _unrelated(one: Lineage, other: Lineage) -> bool:
    """Whether both name ancestors below the kingdom, and no two of these are alike."""
    ranks = zip(one[1:-1], other[1:-1], strict=False)
    both = [(a.casefold(), b.casefold()) for a, b in ranks if a and b]
    return len(both) > 1 and all(a[:_STEM] != b[:_STEM] for a, b in both)
