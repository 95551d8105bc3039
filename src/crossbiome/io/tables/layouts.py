"""Tables that are known by their headings: Kaiju's, Emu's, CoverM's, sylph's and taxpasta's."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np
from scipy import sparse

from crossbiome.data.levels import is_stacked
from crossbiome.data.lineage import (
    DOMAINS,
    NO_RANK,
    RANK_NAMES,
    RANKS,
    SPECIES,
    Lineage,
    cut,
    leaf_text,
    lineage_text,
    main_ranks,
    parse_lineage,
    taxon_depth,
    without_prefix,
)
from crossbiome.data.sample_ids import sample_names
from crossbiome.data.taxonomy import describe_features, is_unclassified, taxon_name
from crossbiome.data.units import Units
from crossbiome.errors import InputError, choose, listing
from crossbiome.io.delimited import Delimited, no_rows
from crossbiome.io.headings import describes_features, holds_ids, letters
from crossbiome.io.numbers import whole_text
from crossbiome.io.tables.long import read_long
from crossbiome.io.tables.plain import read_plain
from crossbiome.io.tables.profilers import sample_of
from crossbiome.io.tables.table import Facts, FileTable

_KAIJU_RANK = re.compile(r"\(non-viral\) (\w+)")
_GENOME_ENDING = re.compile(r"(?:_genomic)?\.(?:fna|fa|fasta)(?:\.gz)?$")


def _named(table: FileTable, names: list[str], facts: Facts) -> FileTable:
    """Rows without a name hold reads that were not assigned."""
    names = [name or "unclassified" for name in names]
    if leftover := list(dict.fromkeys(filter(is_unclassified, names))):
        table = table.noting(f"Reads of no taxon are set aside: {listing(leftover, 4)}.")
    return replace(table, rows=names, row_facts=facts, corner="taxon")


def _kaiju_taxa(table: FileTable) -> FileTable:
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


def _emu_taxa(table: FileTable) -> FileTable:
    """A column for each rank or, with its SILVA and RDP databases, one of lineages."""
    facts = table.text_columns
    ranks = {taxon_depth(h): cells for h, cells in facts.items() if h in RANK_NAMES}
    blank = [""] * len(table.rows)
    ids = facts.get("tax_id", blank)
    rows = zip(*(ranks.get(depth, blank) for depth in range(SPECIES + 1)), strict=True)
    texts = map(lineage_text, rows) if ranks else facts.get("lineage", blank)
    lineages = list(map(parse_lineage, texts))
    depth = max((d for lineage in lineages for d, name in enumerate(lineage) if name), default=0)
    lineages = [cut(lineage, depth) if lineage else () for lineage in lineages]
    names = [taxon_name(lineage) if any(lineage) else "" for lineage in lineages]
    names = [name or taxid for name, taxid in zip(names, ids, strict=True)]
    if table.units is None and table.values.sum(axis=0).max() > 101:
        table = replace(table, units=Units.COUNTS)
    described = {"lineage": list(map(lineage_text, lineages))}
    return _named(table, names, described | ({"taxid": ids} if any(ids) else {}))


def _sylph_taxa(table: FileTable) -> FileTable:
    """Genomes are named after their files, unless one file holds several."""
    names = [_GENOME_ENDING.sub("", PurePosixPath(path).name) for path in table.rows]
    if len(set(table.rows)) < len(table.rows):
        names = [contig.partition(" ")[0] for contig in table.row_facts["Contig_name"]]
    return replace(table, rows=names, row_facts={})


def _taxpasta_taxa(table: FileTable) -> FileTable:
    """Rows of every rank, most often each with only the reads that were placed no lower."""
    facts = table.text_columns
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
    depth = max((rank for rank in depths if rank is not None and rank <= SPECIES), default=None)
    names = [name if rank == depth else "" for name, rank in zip(names, depths, strict=True)]
    lineages = [leaf_text(name, depth) if name and depth else "" for name in names]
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


def _stack(
    table: FileTable, lineages: list[Lineage], ids: list[str], paths: list[str]
) -> FileTable:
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
        "path": [paths[beneath[c]].partition(c[-1])[0] if c else "" for c in place],
    }
    stack = replace(table, values=pooling @ table.values, stacked=True)
    return _named(stack, [clade[-1] if clade else "" for clade in place], facts)


_EMU_FACTS = ("tax_id", "lineage", "clade", "subspecies", "species subgroup", "species group")
_TAXPASTA_FACTS = ("taxonomy_id", "name", "rank", "lineage", "id_lineage", "rank_lineage")
_COVERM_METHODS = {
    "Relative Abundance (%)": Units.PERCENT,
    "Read Count": Units.COUNTS,
    **dict.fromkeys(("TPM", "RPKM", "Trimmed Mean", "Mean", "Reads per base"), Units.AMOUNTS),
    **dict.fromkeys(("Covered Fraction", "Covered Bases", "Variance"), Units.UNBOUNDED),
    **dict.fromkeys(("ANIr", "Length"), Units.UNBOUNDED),
}
# R turns the spaces and brackets into dots.
_METHOD_FORMS = (r"[\W_]".join(re.findall(r"\w+", method)) for method in _COVERM_METHODS)
_COVERM_HEADING = re.compile(rf"(.+?)[ ._]({'|'.join(_METHOD_FORMS)})\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """One program's table.

    Attributes
    ----------
    fits
        Whether headings, in lower case and without punctuation, are this program's.
    features
        The columns that describe a feature. In a long table, they tell features apart.
    measures
        The columns of values with their units, the most fitting first. A table that has none of
        them has a column for each sample.
    sample
        The column that names the sample, where the table is long.
    describe
        Gives the rows their names and lineages.
    """

    format: str
    fits: Callable[[list[str]], bool]
    features: Sequence[str]
    measures: Mapping[str, Units | None] = field(default_factory=dict)
    sample: str = ""
    describe: Callable[[FileTable], FileTable] = lambda table: table


def _is_emu(headings: list[str]) -> bool:
    """A profile, or a table of several whose ranks run from the finest up."""
    if {"taxid", "abundance"} <= set(headings) and not {"sample", "sampleid"} & set(headings):
        return "lineage" in headings or not RANK_NAMES.keys().isdisjoint(headings)
    ranks = [heading for heading in headings[:9] if heading in RANK_NAMES]
    return len(ranks) > 1 and headings[0] == ranks[0] and ranks[-1] == "superkingdom"


def _is_coverm(headings: list[str]) -> bool:
    if "genome" not in headings and "contig" not in headings:
        return False
    if "sample" in headings:
        return not set(map(letters, _COVERM_METHODS)).isdisjoint(headings)
    endings = tuple(map(letters, _COVERM_METHODS))
    named = [heading.endswith(endings) and heading not in endings for heading in headings]
    return 2 * sum(named) >= len(named)


def _is_kaiju(headings: list[str]) -> bool:
    names = {"taxonname", "taxonpath", *RANK_NAMES}.intersection(headings)
    return {"file", "reads", "taxonid"} <= set(headings) and len(names) == 1


def _is_taxpasta(headings: list[str]) -> bool:
    """No column but its own names or describes the taxa."""
    others = set(headings) - {*map(letters, _TAXPASTA_FACTS), "sample", "count"}
    if "taxonomyid" not in headings or any(describes_features(h) or holds_ids(h) for h in others):
        return False
    if "sample" in headings and "count" not in headings:  # a sample sheet
        return False
    return headings[0] == "taxonomyid" or not {"rank", "count"}.isdisjoint(headings)


LAYOUTS = {
    layout.format: layout
    for layout in (
        Layout(
            format="kaiju",
            fits=_is_kaiju,
            features=("taxon_name", "taxon_path", *RANK_NAMES, "taxon_id"),
            measures={"reads": Units.COUNTS},
            sample="file",
            describe=_kaiju_taxa,
        ),
        Layout(
            format="emu",
            fits=_is_emu,
            features=(*RANK_NAMES, *_EMU_FACTS),
            measures={"estimated counts": Units.COUNTS, "abundance": None},
            describe=_emu_taxa,
        ),
        Layout(
            format="coverm",
            fits=_is_coverm,
            features=("Genome", "Contig"),
            measures=_COVERM_METHODS,
            sample="Sample",
        ),
        Layout(
            format="sylph",
            fits=lambda headings: {"samplefile", "genomefile"} <= set(headings),
            features=("Genome_file", "Contig_name"),
            measures={"Taxonomic_abundance": Units.PERCENT, "Sequence_abundance": None},
            sample="Sample_file",
            describe=_sylph_taxa,
        ),
        Layout(
            format="taxpasta",
            fits=_is_taxpasta,
            features=_TAXPASTA_FACTS,
            measures={"count": Units.COUNTS},
            sample="sample",
            describe=_taxpasta_taxa,
        ),
    )
}
_FEATURE_HEADINGS = {heading for layout in LAYOUTS.values() for heading in layout.features}


def layout_of(header: Sequence[str]) -> Layout | None:
    late = sorted(_FEATURE_HEADINGS.intersection(header[40:]))  # a table may be very wide
    headings = [letters(heading) for heading in (*header[:40], *late) if heading]
    if not headings:
        return None
    return next((layout for layout in LAYOUTS.values() if layout.fits(headings)), None)


def read_layout(
    text: Delimited, layout: Layout, wanted: str | None, named: Collection[str], mark: str | None
) -> FileTable:
    """``wanted`` is the measure to read, and ``named`` the headings that hold no sample."""
    if not text.probe:
        raise no_rows(text.name)
    usual = {letters(h): h for h in (*layout.features, *layout.measures, layout.sample) if h}
    text = replace(text, header=[usual.get(letters(h), h) for h in text.header])
    features = [text.header.index(h) for h in layout.features if h in text.header]
    is_long = bool(layout.sample) and layout.sample in text.header
    if not features or (layout.format != "emu" and layout_of(text.header) is not layout):
        raise InputError(f"{text.name} is not laid out as --format {layout.format} is.")
    measures = _measures_in(text.header, layout)
    offered = [measure for measure in layout.measures if measure in measures]
    if is_long and not offered:
        raise InputError(
            f"{text.name} lacks the column {next(iter(layout.measures))!r}, so it holds no "
            "abundances. Give the program's profile."
        )
    chosen = choose(wanted or offered[0], offered, "--sheet") if offered else ""
    if is_long:
        places = text.header.index(layout.sample), features[0], text.header.index(chosen)
        table = read_long(text, places, mark, keys=features).transposed()
        # The other measures are no metadata.
        table = replace(table, corner=text.header[features[0]], column_facts={})
    else:
        facts = {text.header[place].casefold() for place in features}
        table = read_plain(text, {*named, *facts}, mark)
        table = _with_measure(table, measures[chosen]) if chosen else table
    if len(offered) > 1 and wanted is None:
        table = table.noting(
            f"The values under {chosen!r} are used. Choose from {listing(offered)} with --sheet."
        )
    return as_layout(replace(table, units=layout.measures.get(chosen)), layout)


def as_layout(table: FileTable, layout: Layout) -> FileTable:
    """These programs leave a cell empty where they found nothing."""
    values = table.values
    if isinstance(values, np.ndarray):
        values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    table = replace(table, format=layout.format, values=values, samples_in="columns")
    return layout.describe(replace(table, columns=sample_names(table.columns), naming="file"))


def _measures_in(header: list[str], layout: Layout) -> dict[str, dict[str, str]]:
    """For each measure, its headings and their samples. A lone sample has no name."""
    found = {measure: {measure: ""} for measure in layout.measures if measure in header}
    if layout.format == "coverm" and layout.sample not in header:
        methods = {letters(method): method for method in layout.measures}
        found = {}
        for match in filter(None, map(_COVERM_HEADING.fullmatch, header)):
            found.setdefault(methods[letters(match[2])], {})[match[0]] = match[1]
    return found


def _with_measure(table: FileTable, samples: dict[str, str]) -> FileTable:
    table = table.take_columns(np.array([heading in samples for heading in table.columns]))
    if not table.columns:
        raise InputError(f"{table.name} has no numbers under {listing(samples, 1)}.")
    return replace(table, columns=[samples[h] or sample_of(table.name) for h in table.columns])
