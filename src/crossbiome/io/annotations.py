"""Lineages, taxon ids and synonyms that come beside a table's numbers."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from crossbiome.data.errors import InputError, listing
from crossbiome.data.lineage import RANK_NAMES, RANKS, is_lineage, lineage_text
from crossbiome.data.matching import feature_keys
from crossbiome.data.taxonomy import describe_features, name_key
from crossbiome.io.files import InputFile
from crossbiome.io.headings import describes_features, holds_ids, names_lineages, names_taxon_ids
from crossbiome.io.numbers import whole_text
from crossbiome.io.sheets import Sheet, read_sheets
from crossbiome.io.table import Facts

# A rank prefix, or the taxon id that mOTUs puts before each name.
_DECORATION = re.compile(r"^(?:[a-z]__|D_\d+__|(?:\d+|NA) (?=[A-Z\[]))")
_NUMBERED_RANK = re.compile(r"(?:rank|taxonomy|level|ta)[ _]?([1-7])")
_NAME_CLASSES = ("scientific name", "synonym", "equivalent name", "genbank synonym")


def _rank_of(heading: str) -> str | None:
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
        if rank := _rank_of(heading):
            by_rank.setdefault(rank, cells)
    if not by_rank:
        return next((cells for heading, cells in facts.items() if names_lineages(heading)), None)
    blank = [""] * len(next(iter(by_rank.values())))
    ranks = RANKS[: max(map(RANKS.index, by_rank)) + 1]
    rows = zip(*(by_rank.get(rank, blank) for rank in ranks), strict=True)
    return [lineage_text(tuple(_DECORATION.sub("", name) for name in row)) for row in rows]


def taxon_ids_in(facts: Facts) -> list[str] | None:
    """MetaPhlAn lists the ids of the whole lineage; the last is the feature's own."""
    for heading, cells in facts.items():
        if names_taxon_ids(heading):
            own = (whole_text(cell.strip().rpartition("|")[2]) for cell in cells)
            return [taxid if taxid.isdigit() and taxid != "0" else "" for taxid in own]
    return None


def is_understood(heading: str, cells: list[str]) -> bool:
    return lineages_in({heading: cells[:200]}) is not None or names_taxon_ids(heading)


def taxonomy_facts(sheet: Sheet) -> tuple[list[str], Facts] | None:
    """A taxonomy sheet's feature ids and their lineage and taxon id; None if it has neither."""
    columns = list(sheet.columns.items())
    if len(columns) > 1 and is_lineage(columns[1][0]):  # QIIME 1 writes no header
        columns = [(str(place), [h, *cells]) for place, (h, cells) in enumerate(columns)]
    if describes_features(columns[0][0]):
        columns.sort(key=lambda column: not holds_ids(column[0]))
    found = {"lineage": lineages_in(dict(columns[1:])), "taxid": taxon_ids_in(dict(columns))}
    facts = {heading: cells for heading, cells in found.items() if cells is not None}
    return (columns[0][1], facts) if facts else None


def look_up(sheets: Sequence[Sheet], features: list[str]) -> tuple[Facts, int]:
    """The features' lineages and taxon ids from the sheet that lists most, and how many it does."""
    best: tuple[Facts, int] = ({}, 0)
    for sheet in sheets:
        if (listed := taxonomy_facts(sheet)) is None:
            continue
        ids, facts = listed
        for names in (ids, *list(sheet.columns.values())[:2]):  # the first may count the rows
            rows = _rows_of(features, names) if len(names) == len(ids) else []
            count = sum(row >= 0 for row in rows)
            if count > best[1]:
                chosen = {
                    h: [cells[r] if r >= 0 else "" for r in rows] for h, cells in facts.items()
                }
                best = chosen, count
            if count == len(features):
                return best
    return best


def _rows_of(features: list[str], ids: list[str]) -> list[int]:
    exact = {name: row for row, name in enumerate(ids)}
    if all(name in exact for name in features):
        return [exact[name] for name in features]
    loose = {name_key(name): row for row, name in enumerate(ids)}
    return [exact.get(name, loose.get(name_key(name), -1)) for name in features]


def no_taxonomy(sheet: Sheet, features: list[str]) -> InputError:
    listed = taxonomy_facts(sheet)
    if listed is None:
        return InputError(
            f"--taxonomy: {sheet.name} has no column of lineages, and none named after a rank. "
            f"Its columns are {listing(sheet.columns)}."
        )
    return InputError(
        f"--taxonomy: {sheet.name} lists {listing(listed[0], 2)}, and none of the table's "
        f"features ({listing(features, 2)}). Check that the files belong together."
    )


def read_synonyms(source: object, wanted: Collection[str]) -> dict[str, frozenset[str]]:
    """For each name key in ``wanted`` that has synonyms, all the keys of its taxon."""
    if isinstance(source, InputFile) and b"\t|\t" in source.head(200):
        found: dict[str, list[frozenset[str]]] = {}
        for group in _ncbi_groups(source, wanted):
            for key in group:
                found.setdefault(key, []).append(group)
        return {key: groups[0] for key, groups in found.items() if len(groups) == 1}
    sheet = read_sheets(source, "the synonyms")[0]
    columns = [[heading, *cells] for heading, cells in sheet.columns.items()]  # no header is needed
    if len(columns) == 3 and not columns[0][0]:
        del columns[0]
    if len(columns) != 2:
        raise InputError(
            f"--synonyms: {sheet.name} must have two columns, a taxon's two names, or be NCBI's "
            "names.dmp."
        )
    groups: dict[str, frozenset[str]] = {}
    for old, new in zip(*(feature_keys(describe_features(c)) for c in columns), strict=True):
        if old and new:
            joined = groups.get(old, frozenset([old])) | groups.get(new, frozenset([new]))
            groups |= dict.fromkeys(joined, joined)
    return groups


def _ncbi_groups(file: InputFile, wanted: Collection[str]) -> Iterator[frozenset[str]]:
    """names.dmp lists a taxon's names together. Millions of lines fail a cheap first test."""
    starts = {key[:6] for key in wanted} | {key.partition(" ")[0][:6] for key in wanted}
    rows = (line.split("\t|\t") for line in file.lines() if line)
    for taxid, entries in groupby(rows, key=lambda row: row[0]):
        names = [row[1] for row in entries if len(row) == 4 and row[3].startswith(_NAME_CLASSES)]
        by_id = f"ncbi {taxid}"
        first_words = (
            name.lstrip("['").partition(" ")[0].rstrip("]")[:6].lower() for name in names
        )
        if by_id in wanted or not starts.isdisjoint(first_words):
            group = frozenset([by_id, *map(name_key, names)])
            if any(key in wanted for key in group):
                yield group
