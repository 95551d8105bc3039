"""What the rows of Kaiju's, Emu's, sylph's and taxpasta's tables stand for."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from scipy import sparse

from crossbiome.data.levels import is_stacked
from crossbiome.data.lineage import (
    DOMAINS,
    RANK_NAMES,
    RANKS,
    SPECIES,
    Lineage,
    cut,
    lineage_text,
    parse_lineage,
    taxon_depth,
    without_prefix,
)
from crossbiome.data.taxon_paths import NO_RANK, main_ranks
from crossbiome.data.taxonomy import describe_features, is_unclassified, taxon_name
from crossbiome.data.units import Units
from crossbiome.errors import listing
from crossbiome.io.numbers import whole_text
from crossbiome.io.tables.table import Facts, Table

UNCLASSIFIED = "unclassified"
_KAIJU_RANK = re.compile(r"\(non-viral\) (\w+)")
_GENOME_ENDING = re.compile(r"(?:_genomic)?\.(?:fna|fa|fasta)(?:\.gz)?$")


def _facts(table: Table) -> Facts:
    return {table.corner: table.rows} | table.row_facts


def _named(table: Table, names: list[str], facts: Facts) -> Table:
    """Rows without a name hold reads that were not assigned."""
    names = [name or UNCLASSIFIED for name in names]
    if leftover := list(dict.fromkeys(filter(is_unclassified, names))):
        table = table.noting(f"Reads of no taxon are set aside: {listing(leftover, 4)}.")
    return replace(table, rows=names, row_facts=facts, corner="taxon")


def _name_of(lineage: Lineage) -> str:
    return taxon_name(lineage) if any(lineage) else ""


def kaiju(table: Table) -> Table:
    """Names, or with -p and -l paths. Only the rows of leftovers say which rank they have."""
    ranks = (found[1] for row in table.rows if (found := _KAIJU_RANK.search(row)))
    depth = taxon_depth(next(ranks, table.corner))
    names: list[str] = []
    lineages: list[Lineage] = []
    for path in table.rows:
        parts = [part.strip() for part in path.split(";") if part.strip() not in ("", "NA")]
        if path == "Viruses" or is_unclassified(path) or not parts:
            names.append("Viruses, not assigned further" if path == "Viruses" else "".join(parts))
            lineages.append(())
            continue
        # With -e, viruses are listed at whatever rank their reads were placed.
        lineage = main_ranks(path, None if parts[0] == "Viruses" else depth, {})
        if parts[0] == "Viruses" and depth is not None:
            lineage = lineage if len(lineage) > depth else (*cut(lineage, depth - 1), parts[-1])
        names.append(without_prefix(parts[-1]))
        lineages.append(lineage)
    facts = {
        "lineage": list(map(lineage_text, lineages)),
        "taxid": table.row_facts["taxon_id"],
        "path": table.rows,
    }
    return _named(table, names, facts)


def emu(table: Table) -> Table:
    """A column for each rank or, with its SILVA and RDP databases, one of lineages."""
    facts = _facts(table)
    ranks = {taxon_depth(h): cells for h, cells in facts.items() if h in RANK_NAMES}
    blank = [""] * len(table.rows)
    ids = facts.get("tax_id", blank)
    rows = zip(*(ranks.get(depth, blank) for depth in range(SPECIES + 1)), strict=True)
    texts = map(lineage_text, rows) if ranks else facts.get("lineage", blank)
    lineages = list(map(parse_lineage, texts))
    depth = max((d for own in lineages for d, name in enumerate(own) if name), default=0)
    lineages = [cut(lineage, depth) if lineage else () for lineage in lineages]
    names = [_name_of(lineage) or taxid for lineage, taxid in zip(lineages, ids, strict=True)]
    if table.units is None and table.values.sum(axis=0).max() > 101:
        table = replace(table, units=Units.COUNTS)
    described = {"lineage": list(map(lineage_text, lineages))}
    return _named(table, names, described | ({"taxid": ids} if any(ids) else {}))


def sylph(table: Table) -> Table:
    """Genomes are named after their files, unless one file holds several."""
    names = [_GENOME_ENDING.sub("", PurePosixPath(path).name) for path in table.rows]
    if len(set(table.rows)) < len(table.rows):
        names = [contig.partition(" ")[0] for contig in table.row_facts["Contig_name"]]
    return replace(table, rows=names, row_facts={})


def taxpasta(table: Table) -> Table:
    """Rows of every rank, most often each with only the reads that were placed no lower."""
    facts = _facts(table)
    ids = list(map(whole_text, facts["taxonomy_id"]))
    names = [name or taxid for name, taxid in zip(facts.get("name", ids), ids, strict=True)]
    names = ["" if taxid in ("0", "1") else name for name, taxid in zip(names, ids, strict=True)]
    if any(facts.get("lineage", ())):
        return _stack(table, _taxpasta_lineages(facts), ids, facts["lineage"])
    if "rank" not in facts:
        return _named(table, names, {"taxid": ids}).noting(
            "The taxpasta table gives no ranks, so its features may mix species with genera and "
            "higher taxa. Write it with --add-name --add-rank --add-lineage.",
            warning=True,
        )
    depths = list(map(taxon_depth, facts["rank"]))
    depth = max((own for own in depths if own is not None and own <= SPECIES), default=None)
    names = [name if own == depth else "" for name, own in zip(names, depths, strict=True)]
    lineages = [lineage_text((*[""] * depth, name)) if name and depth else "" for name in names]
    if len(set(depths) - {None}) > 1 and depth is not None:
        table = table.noting(
            f"The taxpasta table gives no lineages, so only its {RANKS[depth]} rows are used. "
            "With --add-lineage, reads placed lower are added to them."
        )
    return _named(table, names, {"lineage": lineages, "taxid": ids})


def _taxpasta_lineages(facts: Facts) -> list[Lineage]:
    """A row between two main ranks, or beneath species, gets the lineage of the one above."""
    paths = facts["lineage"]
    if "rank_lineage" in facts:
        pairs = zip(facts["rank_lineage"], paths, strict=True)
        return [_by_ranks(ranks.split(";"), path.split(";")) for ranks, path in pairs]
    depths = [_main_depth(rank) for rank in facts.get("rank", ())]
    leaves = (path.rpartition(";")[2] for path in paths)
    known = dict(zip(leaves, depths, strict=False))
    known |= dict.fromkeys(DOMAINS, 0)
    return [main_ranks(path, None, known)[: SPECIES + 1] for path in paths]


def _main_depth(rank: str) -> int:
    depth = taxon_depth(rank)
    return NO_RANK if depth is None or depth > SPECIES else depth


def _by_ranks(ranks: list[str], names: list[str]) -> Lineage:
    by_depth = dict(zip(map(_main_depth, ranks), map(without_prefix, names), strict=False))
    if names[0] == "Viruses":  # NCBI calls it an acellular root
        by_depth[0] = names[0]
    return tuple(by_depth.get(depth, "") for depth in range(max(by_depth) + 1))


def _stack(table: Table, lineages: list[Lineage], ids: list[str], paths: list[str]) -> Table:
    """A row for each clade with all the reads in it, as in a Kraken report."""
    own_row = {
        lineage: row
        for row, (lineage, path) in enumerate(zip(lineages, paths, strict=True))
        if lineage and without_prefix(path.rpartition(";")[2]) == lineage[-1]
    }
    taxa = describe_features(list(map(lineage_text, own_row)))
    if is_stacked(table.values[list(own_row.values())].T, taxa):  # made from MetaPhlAn's profiles
        members = list(own_row.items())
        members += [((), row) for row, taxid in enumerate(ids) if taxid == "0"]
    else:
        members = [
            (lineage[:end], row)
            for row, lineage in enumerate(lineages)
            for end in range(bool(lineage), len(lineage) + 1)
            if not end or lineage[end - 1]
        ]
    place: dict[Lineage, int] = {}
    targets = [place.setdefault(clade, len(place)) for clade, _ in members]
    rows = [row for _, row in members]
    pooling = sparse.csr_array((np.ones(len(rows)), (targets, rows)), (len(place), len(ids)))
    beneath = dict(members)
    facts = {
        "lineage": list(map(lineage_text, place)),
        "taxid": [ids[own_row[clade]] if clade in own_row else "" for clade in place],
        "path": [_path_to(clade, paths[beneath[clade]]) for clade in place],
    }
    stack = replace(table, values=pooling @ table.values, stacked=True)
    return _named(stack, [clade[-1] if clade else "" for clade in place], facts)


def _path_to(clade: Lineage, path: str) -> str:
    return path.partition(clade[-1])[0] if clade else ""
