"""Lineages, however a profiler spells them."""

import re
from functools import lru_cache

Lineage = tuple[str, ...]
"""One name for each of `RANKS`, down to the taxon's own. A rank without a name is ``""``."""

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "sgb")
GENUS, SPECIES = RANKS.index("genus"), RANKS.index("species")
DOMAINS = ("Bacteria", "Archaea", "Eukaryota", "Viruses")
_LETTERS = "kpcofgst"
_DEPTH = {letter: depth for depth, letter in enumerate(_LETTERS)} | {"d": 0, "sk": 0}
RANK_NAMES = {rank: rank for rank in RANKS} | {
    "domain": "kingdom", "superkingdom": "kingdom", "division": "phylum", "strain": "sgb",
    "phyla": "phylum", "genera": "genus",
}  # fmt: skip

# R turns separators into dots, and SINTAX writes commas.
_SEPARATOR = re.compile(r"[|;]|\.+(?=[a-z]__|__)|,\s*(?=[a-z](?:__|:))")
_PREFIX = re.compile(r"(?:D_(\d+)__|(sk|[a-z])(__|_|:)|__)(.*)", re.DOTALL)
_RANK_WORD = re.compile(f"^(?={'|'.join(RANKS[:-1])})(.)[a-z]+:")  # as in species:Blautia obeum
_CONFIDENCE = re.compile(r"\([\d.]+\)$")
_STARTS_LINEAGE = re.compile(
    r"""["']?(?:(?:sk|[dkpcofgst])__|D_\d+__|[dkpcofgs]_[A-Z][a-z]{2}|[dk]:[A-Z]"""
    r"|(?i:root|cellular.organisms|bacteria|archaea|eukary(?:ota|a)|viruses|fungi)"
    r"(?:\([\d.]+\))?\s*(?:[|;]|$))"
)
_ABOVE_KINGDOM = frozenset({"root", "cellular organisms", "cellular_organisms"})
_NO_NAME = frozenset({"", "na", "nan", "none", "other", "unassigned", "unclassified", "unknown"})


def is_lineage(name: str) -> bool:
    """Whether a feature's name is itself a lineage, or a taxon with a rank prefix."""
    return bool(_STARTS_LINEAGE.match(name) or _RANK_WORD.match(name))


def taxon_depth(rank: str) -> int | None:
    """The place of one of NCBI's ranks in `RANKS`. Its kingdoms lie between domain and phylum."""
    rank = rank.casefold()
    own = "sgb" if rank == "subspecies" else RANK_NAMES.get(rank)
    return None if own is None or rank == "kingdom" else RANKS.index(own)


def without_prefix(name: str) -> str:
    """Databases made from GTDB have the rank's prefix in the taxon's name."""
    return name[3:] if name[1:3] == "__" and name[0] in _DEPTH else name


@lru_cache(maxsize=1 << 16)
def parse_lineage(text: str) -> Lineage:
    """Ranks come from prefixes (``g__``, ``g_``, ``g:``, ``D_5__``), or else from position."""
    text = _RANK_WORD.sub(r"\1__", text)
    parts = [part.strip(" \"'") for part in _SEPARATOR.split(text.strip(" \"'").rstrip(";"))]
    parts = [_CONFIDENCE.sub("", part).strip('"') for part in parts]
    while parts and parts[0].casefold() in _ABOVE_KINGDOM:
        del parts[0]
    if len(parts) > SPECIES + 1 and parts[0] == "Eukaryota":
        return (parts[0],)  # such lineages have extra ranks, so position says nothing
    names: list[str] = []
    between_ranks = False
    for part in parts:
        depth, name = len(names), part
        if prefix := _PREFIX.fullmatch(part):
            number, letter, _, name = prefix.groups()
            depth = int(number) if number else _DEPTH.get(letter, -1) if letter else depth
        between_ranks = depth < len(names) < len(RANKS)
        if len(names) <= depth < len(RANKS):
            names += [""] * (depth - len(names))
            name = without_prefix(name.strip())
            names.append("" if name.casefold() in _NO_NAME else name)
    # A clade between two ranks, such as Fungi, must not pass for the rank above it.
    return tuple(names) if any(names) and not between_ranks else ()


def lineage_text(lineage: Lineage) -> str:
    """MetaPhlAn's spelling, which `parse_lineage` reads back."""
    last = len(lineage) - 1
    return "|".join(
        f"{_LETTERS[depth]}__{without_prefix(name).replace(';', ',').replace('|', '/')}"
        for depth, name in enumerate(lineage)
        if name or depth == last
    )


def cut(lineage: Lineage, depth: int) -> Lineage:
    """The ancestor at one rank, with empty names where the lineage stops short of it."""
    return (lineage + ("",) * len(RANKS))[: depth + 1]
