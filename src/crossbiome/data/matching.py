"""Finding the same feature under another spelling, in another cohort or for a stored model."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note, noted
from crossbiome.data.lineage import SPECIES, Lineage
from crossbiome.data.taxon_ids import Taxon, ids_borne_out
from crossbiome.data.taxonomy import (
    completed,
    lineages_of,
    name_key,
    own_names,
    short_name,
    taxon_name,
    text_of,
)
from crossbiome.errors import counted

# A clustering run hands out such numbers afresh, so they mean nothing outside that run.
_NUMBERED = re.compile(r"(?:z?otu|asv|sv|denovo|cluster|(bin|mag))[\W_]?(\d+)", re.IGNORECASE)
# HUMAnN and mOTUs write a stable accession beside a description that varies.
_ACCESSION = re.compile(r"^([\w+.-]*[\d-][\w+.-]*):[ _][^|]*$|\[(\w+_mOTU_\w+)\]$")
_PAIRS_NAMED = 20
_UNCLASSIFIED_FIRST = re.compile(r"^unclassified (.+)")


class _Feature(NamedTuple):
    name: str
    key: str
    lineage: Lineage
    rank: str
    taxid: str
    synonyms: str
    block: str


def taxon_key(lineage: Lineage) -> str:
    """The form in which spellings of a taxon agree, whatever lineage stands above it."""
    name = taxon_name(lineage)
    # Greengenes' [Ruminococcus] is another genus than its Ruminococcus.
    contested = len(lineage) <= SPECIES and name.startswith("[") and name.endswith("]")
    return f"[{name_key(name)}]" if contested else _plain_key(name)


def _plain_key(name: str) -> str:
    if accession := _ACCESSION.search(name):
        name = accession[1] or accession[2]
    return _UNCLASSIFIED_FIRST.sub(r"\1 unclassified", name_key(name))


def _features(taxonomy: pd.DataFrame) -> list[_Feature]:
    taxonomy = completed(taxonomy)
    columns = (text_of(taxonomy, name) for name in ("rank", "taxid", "synonyms", "block"))
    return [
        _Feature(name, taxon_key(line) if rank and line else _plain_key(name), line, rank, *rest)
        for name, line, rank, *rest in zip(
            own_names(taxonomy), lineages_of(taxonomy), *columns, strict=True
        )
    ]


def feature_keys(taxonomy: pd.DataFrame) -> list[str]:
    """Each feature's name in the form in which its spellings agree."""
    return [feature.key for feature in _features(taxonomy)]


def is_numbered(feature: str) -> bool:
    """Whether a name such as ``OTU_12`` was handed out by one clustering run."""
    return _NUMBERED.fullmatch(feature) is not None


def numbered_afresh(cohorts: list[list[str]]) -> bool:
    """Whether cohorts' lists of features were each numbered by a run of their own.

    Parts of one run's table list the same features, or leave gaps where they drop the absent ones.
    Bins are assembled within a cohort as a rule, so any difference between their lists tells.
    """
    if not all(names and all(map(is_numbered, map(str, names))) for names in cohorts):
        return False

    def afresh(names: list[str]) -> bool:
        found = [match for name in names if (match := _NUMBERED.fullmatch(name))]
        return bool(found[0][1]) or max(int(match[2]) for match in found) <= len(found)

    return len(set(map(frozenset, cohorts))) > 1 and all(map(afresh, cohorts))


def _disagree(one: Lineage, other: Lineage) -> bool:
    """Whether two lineages differ at the finest rank that both name."""
    both = [(a, b) for a, b in zip(one, other, strict=False) if a and b]
    return bool(both) and name_key(both[-1][0]) != name_key(both[-1][1])


def _is_eukaryote(lineage: Lineage) -> bool | None:
    kingdom = lineage[0].casefold() if lineage else ""
    return {"bacteria": False, "archaea": False, "eukaryota": True, "fungi": True}.get(kingdom)


def _compatible(one: _Feature, other: _Feature) -> bool:
    if any(a and b and a != b for a, b in ((one.block, other.block), (one.rank, other.rank))):
        return False
    # Bacteria and eukaryotes are named independently, so genus names recur among them.
    return {_is_eukaryote(one.lineage), _is_eukaryote(other.lineage)} != {True, False}


def _path(feature: _Feature) -> list[Hashable]:
    return [(feature.key, *map(name_key, feature.lineage[1:]))] if feature.rank else []


def _names(feature: _Feature) -> list[Hashable]:
    return [feature.key, *filter(None, feature.synonyms.split("|"))]


# From the surest evidence to the weakest, with whether two features may share one partner.
_EVIDENCE: tuple[tuple[Callable[[_Feature], Iterable[Hashable]], Callable[[_Feature], bool]], ...]
_EVIDENCE = (
    (lambda feature: [feature.name], lambda feature: False),
    (_path, lambda feature: False),
    (lambda feature: [feature.key], lambda feature: feature.rank == "species"),
    (lambda feature: [feature.taxid] if feature.taxid else [], lambda feature: False),
    (_names, lambda feature: bool(feature.synonyms)),
)


def match_features(wanted: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """`match_taxonomies` for the features of a dataset."""
    return match_taxonomies(wanted, dataset.taxonomy)


def match_taxonomies(
    wanted: pd.DataFrame, taxonomy: pd.DataFrame, notes: list[Note] | None = None
) -> np.ndarray:
    """For each feature of ``taxonomy``, its position in the taxonomy frame ``wanted``, or -1.

    Features correspond by name, lineage, the taxon's own name, a taxon id that the names bear out,
    or a synonym, in that order, and only where the evidence points at a single one. Several may
    map to one position. ``notes`` gains what became of shared ids.
    """
    known, features = _features(wanted), _features(taxonomy)
    trusted = ids_borne_out(_by_id(known), _by_id(features))
    found = _match(
        known, [f._replace(taxid="") if f.taxid and f.taxid not in trusted else f for f in features]
    )
    if notes is not None:
        notes += _id_notes(known, features, found, trusted)
    return found


def _by_id(features: list[_Feature]) -> dict[str, Taxon]:
    return {f.taxid: Taxon(f.key, f.lineage) for f in features if f.taxid}


def _id_notes(
    known: list[_Feature], features: list[_Feature], found: np.ndarray, trusted: set[str]
) -> list[Note]:
    positions = {feature.taxid: place for place, feature in enumerate(known) if feature.taxid}
    renamed, apart = [], []
    for feature, place in zip(features, found, strict=True):
        if feature.taxid not in positions:
            continue
        other = known[positions[feature.taxid]]
        if feature.name == other.name or not set(_names(feature)).isdisjoint(_names(other)):
            continue
        pair = f"{short_name(feature.name)} and {short_name(other.name)} ({feature.taxid})"
        if place == positions[feature.taxid]:
            renamed.append(pair)
        elif place < 0 and feature.taxid not in trusted:
            apart.append(pair)
    notes = []
    if renamed:
        text = f"Matched by taxon id alone, as one taxon under two names: {_some(renamed)}."
        notes.append(noted(text))
    if apart:
        text = (
            f"Kept apart, because names and lineages do not bear out the shared taxon id: "
            f"{_some(apart)}. A database may number its taxa itself. If two names are one taxon, "
            "say so with --synonyms."
        )
        notes.append(noted(text))
    return notes


def _some(pairs: list[str]) -> str:
    rest = len(pairs) - _PAIRS_NAMED
    return "; ".join(pairs[:_PAIRS_NAMED]) + f"; and {counted(rest, 'more pair')}" * (rest > 0)


def _match(known: list[_Feature], features: list[_Feature]) -> np.ndarray:
    found = np.full(len(features), -1)
    for keys_of, may_share in _EVIDENCE:
        pending = np.flatnonzero(found < 0)
        if not len(pending):
            break
        index = defaultdict(list)
        for position, feature in enumerate(known):
            for key in keys_of(feature):
                index[key].append(position)
        claims = {}
        for row in pending:
            feature = features[row]
            listed = {position for key in keys_of(feature) for position in index.get(key, ())}
            fitting = [position for position in listed if _compatible(feature, known[position])]
            if len(fitting) == 1:
                claims[row] = fitting[0]
        claimants = Counter([*claims.values(), *found.tolist()])
        for row, position in claims.items():
            if claimants[position] == 1 or may_share(features[row]):
                found[row] = position
    numbered = [row for row in np.flatnonzero(found >= 0) if is_numbered(features[row].name)]
    clashes = [r for r in numbered if _disagree(features[r].lineage, known[found[r]].lineage)]
    # Where many clash, the numbers come from two runs, and the rest agree by chance.
    found[numbered if len(clashes) > 0.2 * len(numbered) else clashes] = -1
    return found
