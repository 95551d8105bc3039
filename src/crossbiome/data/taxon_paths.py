"""The main ranks among all of a taxon's ancestors, which NCBI's paths list without their ranks."""

import re
from collections.abc import Mapping

from crossbiome.data.lineage import (
    DOMAINS,
    GENUS,
    RANKS,
    SPECIES,
    Lineage,
    parse_lineage,
    without_prefix,
)

NO_RANK = -1
PHYLUM, CLASS, ORDER, FAMILY = range(1, GENUS)
# The codes of nomenclature fix most of these endings. The first form that fits counts.
_FORMS = {
    0: re.compile("|".join(DOMAINS)),
    NO_RANK: re.compile(
        r"root|cellular organisms|(?:unclassified|environmental) .*|Fungi|Metazoa|Viridiplantae"
        r"|.* (?:group|clade|complex|subdivisions|[iI]ncertae [sS]edis)"
        r"|\w+(?:[^ai]ati|viria|virae|inae|oideae|ineae|mycotina|mycetidae)"
    ),
    PHYLUM: re.compile(r"(?:Candidatus )?\w+ota|Chordata|Streptophyta|Arthropoda|Nematoda"),
    CLASS: re.compile(r"\w+(?:viricetes|opsida|(?<!Actino)mycetes)|Mammalia"),
    ORDER: re.compile(r"(?:Candidatus )?\w+ales|Primates"),
    FAMILY: re.compile(r"(?:Candidatus )?\w+(?:aceae|idae)"),
    SPECIES: re.compile(r"(?:Candidatus |uncultured )?\[?[A-Z]\w+\]? [a-z].*"),
}


def _depth_by_form(name: str) -> int | None:
    return next((depth for depth, form in _FORMS.items() if form.fullmatch(name)), None)


def main_ranks(path: str, depth: int | None, known: Mapping[str, int]) -> Lineage:
    """The lineage of the last taxon of a path such as ``cellular organisms;Bacteria;FCB group``.

    ``depth`` is that taxon's own, if it is known, and ``known`` has those of other names. A rank
    that neither they nor the names' endings settle stays empty.
    """
    parts = [part.strip() for part in path.split(";") if part.strip()]
    if any(without_prefix(part) != part for part in parts):
        return parse_lineage(";".join(part for part in parts if without_prefix(part) != part))
    while parts and parts[-1] == "NA":
        parts.pop()
    forms = [known.get(part, _depth_by_form(part)) for part in parts]
    if depth is not None and parts:
        forms[-1] = depth
    anchored = parts[:1] == ["NA"] or forms[:1] == [0]
    in_place = all(form in (None, place) for place, form in enumerate(forms))
    if anchored and in_place and len(parts) <= len(RANKS):
        return tuple("" if part == "NA" else part for part in parts)
    ranked = [
        (part, form)
        for part, form in zip(parts, forms, strict=True)
        if form != NO_RANK and part != "NA"
    ]
    return _placed(ranked)


def _placed(ranked: list[tuple[str, int | None]]) -> Lineage:
    names: dict[int, str] = {}
    for position, (name, depth) in enumerate(ranked):
        last = position == len(ranked) - 1
        above = max(names, default=NO_RANK)
        if depth is None:
            following = "" if last else ranked[position + 1][0]
            if following.startswith(f"{name} ") or (above == FAMILY and len(ranked) - position < 3):
                depth = GENUS
            elif 0 <= above < CLASS and names.get(0) in ("Bacteria", "Archaea"):
                depth = above + 1
        if depth is not None and (depth > above or (last and name != names[above])):
            names = {rank: own for rank, own in names.items() if rank < depth} | {depth: name}
    return tuple(names.get(rank, "") for rank in range(max(names, default=NO_RANK) + 1))
