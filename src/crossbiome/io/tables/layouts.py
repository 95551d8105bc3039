"""Tables that are known by their headings: Kaiju's, Emu's, CoverM's, sylph's and taxpasta's."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crossbiome.data.lineage import RANK_NAMES
from crossbiome.data.sample_ids import sample_names
from crossbiome.data.units import Units
from crossbiome.errors import InputError, choose, listing
from crossbiome.io.delimited import Delimited
from crossbiome.io.headings import describes_features, holds_ids, letters
from crossbiome.io.tables import layout_taxa
from crossbiome.io.tables.long import read_long
from crossbiome.io.tables.plain import read_plain
from crossbiome.io.tables.profilers import sample_of
from crossbiome.io.tables.table import Table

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
    describe: Callable[[Table], Table] = lambda table: table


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
            describe=layout_taxa.kaiju,
        ),
        Layout(
            format="emu",
            fits=_is_emu,
            features=(*RANK_NAMES, *_EMU_FACTS),
            measures={"estimated counts": Units.COUNTS, "abundance": None},
            describe=layout_taxa.emu,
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
            describe=layout_taxa.sylph,
        ),
        Layout(
            format="taxpasta",
            fits=_is_taxpasta,
            features=_TAXPASTA_FACTS,
            measures={"count": Units.COUNTS},
            sample="sample",
            describe=layout_taxa.taxpasta,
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
) -> Table:
    """``wanted`` is the measure to read, and ``named`` the headings that hold no sample."""
    if not text.probe:
        raise InputError(f"{text.name} has a header, but no rows beneath it.")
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
        table = _from_long(read_long(text, places, mark, keys=features), text.header[features[0]])
    else:
        facts = {text.header[place].casefold() for place in features}
        table = read_plain(text, {*named, *facts}, mark)
        table = _with_measure(table, measures[chosen]) if chosen else table
    if len(offered) > 1 and wanted is None:
        table = table.noting(
            f"The values under {chosen!r} are used. Choose from {listing(offered)} with --sheet."
        )
    return as_layout(replace(table, units=layout.measures.get(chosen)), layout)


def as_layout(table: Table, layout: Layout) -> Table:
    """These programs leave a cell empty where they found nothing."""
    values = table.values
    if isinstance(values, np.ndarray):
        values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    samples = sample_names(table.columns)
    table = replace(
        table,
        format=layout.format,
        values=values,
        columns=samples,
        samples_in="columns",
        naming="file",
    )
    return layout.describe(table)


def _measures_in(header: list[str], layout: Layout) -> dict[str, dict[str, str]]:
    """For each measure, its headings and their samples. A lone sample has no name."""
    found = {measure: {measure: ""} for measure in layout.measures if measure in header}
    if layout.format == "coverm" and layout.sample not in header:
        methods = {letters(method): method for method in layout.measures}
        found = {}
        for match in filter(None, map(_COVERM_HEADING.fullmatch, header)):
            found.setdefault(methods[letters(match[2])], {})[match[0]] = match[1]
    return found


def _with_measure(table: Table, samples: dict[str, str]) -> Table:
    table = table.take_columns(np.array([heading in samples for heading in table.columns]))
    if not table.columns:
        raise InputError(f"{table.name} has no numbers under {listing(samples, 1)}.")
    return replace(table, columns=[samples[h] or sample_of(table.name) for h in table.columns])


def _from_long(table: Table, corner: str) -> Table:
    """Features in rows, as in the wide tables. The other measures are no metadata."""
    return replace(table.transposed(), corner=corner, column_facts={})
