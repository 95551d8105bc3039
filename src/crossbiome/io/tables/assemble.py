"""From a table with samples in rows to a Dataset: what is a feature, and at which level."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.exclusion import Exclusion
from crossbiome.data.levels import (
    STRATIFIED,
    at_level,
    is_stacked,
    leaves,
    level_of,
    levels_of,
    unstack,
)
from crossbiome.data.lineage import is_lineage
from crossbiome.data.scales import with_units
from crossbiome.data.synonyms import add_up
from crossbiome.data.taxonomy import describe_features, is_unclassified
from crossbiome.data.units import Units
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.headings import is_feature, letters, names_sample_fact, names_samples
from crossbiome.io.sheets.sheet import metadata_frame
from crossbiome.io.tables.annotations import taxon_ids_in
from crossbiome.io.tables.feature_names import names_parts
from crossbiome.io.tables.gaps import settle_gaps
from crossbiome.io.tables.rank_columns import lineages_in
from crossbiome.io.tables.table import NotATable, Table

_STRATUM = re.compile(r"\|(?:[gst]__|unclassified$)")


def with_ids(table: Table, heading: str | None, named: Collection[str]) -> Table:
    """Name the samples by the column ``heading``, or by the evident one."""
    facts = table.row_facts
    if heading is None and table.samples_in == "rows" and not names_samples(table.corner):
        distinct = [h for h in facts if names_samples(h) and len(set(facts[h])) == len(table.rows)]
        repeats = len(set(table.rows)) < len(table.rows)
        heading = distinct[0] if distinct and (repeats or names_sample_fact(table.corner)) else None
        fact = names_sample_fact(table.corner) or table.corner.casefold() in named
        if heading is None and repeats and fact:
            numbered = [str(number) for number in range(1, len(table.rows) + 1)]
            facts = {table.corner: table.rows} | facts
            return replace(table, rows=numbered, row_facts=facts, corner="", naming="position")
    if heading not in facts:
        return table
    rest = {table.corner or "row": table.rows} | {h: c for h, c in facts.items() if h != heading}
    return replace(table, rows=facts[heading], row_facts=rest, corner=heading)


def require_features(table: Table) -> None:
    """Refuse a sample sheet or taxonomy that was given as the table."""
    if table.rows == ["Size"]:
        raise NotATable(f"{table.name} is mothur's taxonomy of OTUs, which goes with --taxonomy.")
    few = 2 * len(table.columns) < len(table.row_facts) and not any(map(is_feature, table.columns))
    if table.is_free_form and (few or not table.columns):
        raise NotATable(
            f"{table.name} looks like a sample sheet, with columns such as "
            f"{listing(table.row_facts, 3)}. Give the feature table first and the metadata after "
            "it, or --format table if this is the feature table."
        )


def is_stratum(feature: str) -> bool:
    """Whether a row is one taxon's part of a HUMAnN pathway or gene family."""
    return (
        "|" in feature
        and _STRATUM.search(feature) is not None
        and not (is_lineage(feature) or is_unclassified(feature))
    )


def _one_stratum(table: Table, stratified: bool) -> Table:
    """Community totals, or their per-taxon parts; never both."""
    strata = np.array([is_stratum(name) for name in table.columns], dtype=bool)
    if not strata.any():
        if stratified:
            raise InputError(f"--level stratified: {table.name} has no per-taxon rows.")
        return table
    parts = strata | [name.startswith(("UNINTEGRATED|", "UNGROUPED|")) for name in table.columns]
    unknown = np.array([is_unclassified(name) for name in table.columns])
    if stratified or (parts | unknown).all():
        split = {name.partition("|")[0] for name in np.array(table.columns, object)[parts]}
        return table.take_columns(parts | unknown & [n not in split for n in table.columns])
    return table.take_columns(~parts).noting(
        f"Community totals are used, without their {parts.sum():,} per-taxon rows; "
        "--level stratified uses those instead."
    )


def _is_composition(table: Table) -> bool | None:
    """Whether the file shows its values to be parts of a whole; None if it does not say."""
    if table.units is not None:
        return table.units.is_abundance
    if lineages_in({h: cells[:200] for h, cells in table.column_facts.items()}) is not None:
        ranks = {"kingdom", "phylum", "genus", "taxonomy", "lineage"}  # metabolites have classes
        if table.is_profile or ranks.intersection(map(letters, table.column_facts)):
            return names_parts(table.columns) is not False
    found = names_parts(table.columns)
    if found is None and table.is_profile:
        return True
    substances = letters(table.corner).startswith(("metabolite", "compound", "analyte"))
    return False if found is None and (substances or table.limits) else found


def assemble(
    table: Table,
    *,
    level: str | None,
    preferred: str | None,
    units: Units | None,
    missing_is_zero: bool,
    mark: str | None,
    exclusion: Exclusion,
) -> Dataset:
    """``preferred`` is a level to take if the table offers it and no ``level`` is given."""
    for kind, names in (("sample", table.rows), ("feature", table.columns)):
        if "" in names:
            raise InputError(f"{table.name}: {kind} {names.index('') + 1} has no name. Name it.")
    composition = _is_composition(table)
    table = settle_gaps(table, units, composition, missing_is_zero)
    table = _one_stratum(table, STRATIFIED in (level, level or preferred))
    stratified = any(map(is_stratum, table.columns))
    level, preferred = (None if name == STRATIFIED else name for name in (level, preferred))
    facts = table.column_facts
    dataset = Dataset(
        table.values,
        metadata_frame(table.name, table.rows, _id_heading(table), table.row_facts, mark),
        describe_features(table.columns, lineages_in(facts), taxon_ids_in(facts)),
        Units.AMOUNTS,
        provenance={
            "format": table.format, "orientation": f"samples in {table.samples_in}",
            "level": None, "database": table.database, "features_in_file": len(table.columns),
            "gaps": list(table.gaps), "dropped": list(table.dropped[:20]),
        },
        notes=table.notes,
        tree=table.tree,
    )  # fmt: skip
    unknown = np.array(
        [is_unclassified(n.partition("|")[0] if stratified else n) for n in table.columns], bool
    )
    if unknown.any():
        dataset = dataset.recording(unclassified_rows=dataset.features[unknown].tolist()[:20])
        dataset = dataset.unclassify(unknown)
    paths = dict(zip(table.columns, facts.get("path", ()), strict=False))
    stacked = table.stacked or is_stacked(dataset.values, dataset.taxonomy)
    if stacked:
        dataset = exclusion.apply(dataset, table.name, stacked=True, paths=paths)
        dataset, level = _one_rank(dataset, level, preferred), None
    dataset = with_units(
        _distinct(dataset, table.name), units, table.units, table.name, composition
    )
    if dataset.units is Units.CONCENTRATIONS and composition is None and units is None:
        dataset = dataset.noting(
            f"Nothing shows that the values of {table.name} are parts of a whole, so they are read "
            "as concentrations and not divided by their sum. If they are, give --units amounts."
        )
    if not stacked:
        dataset = exclusion.apply(dataset, table.name, paths=paths)
    if level is None and preferred is not None and preferred in levels_of(dataset):
        level = preferred
    if level is not None and len(dataset.features):
        dataset = at_level(dataset, level)
    found = STRATIFIED if stratified else dataset.provenance["level"] or level_of(dataset.taxonomy)
    return dataset.recording(level=found)


def _id_heading(table: Table) -> str:
    return table.corner if table.samples_in == "rows" else ""


def _one_rank(dataset: Dataset, level: str | None, preferred: str | None) -> Dataset:
    ranks = set(dataset.taxonomy["rank"])
    chosen = level or (preferred if preferred in ranks else None)
    # Without prefixes a lineage may skip ranks, so its length does not tell its rank.
    unprefixed = any("|" in name for name in dataset.features) and not any(
        "_" in name[1:3] for name in dataset.features
    )
    if chosen is None and unprefixed:
        dataset = leaves(dataset).recording(level="leaves")
        return dataset.noting("The table stacks its ranks; rows with none beneath them are used.")
    dataset = unstack(dataset, chosen)
    if chosen is None and len(dataset.features):
        return dataset.noting(
            f"The table stacks its ranks; its {dataset.provenance['level']} rows are used. "
            "Choose another with --level."
        )
    return dataset


def _distinct(dataset: Dataset, name: str) -> Dataset:
    """Features of one name are told apart by lineage, or else added up."""
    if dataset.features.is_unique:
        return dataset
    taxonomy = dataset.taxonomy
    keys = list(zip(taxonomy.index, taxonomy["lineage"], strict=True))
    variants = Counter(feature for feature, _ in set(keys))
    names = [f"{lineage} ({own})" if variants[own] > 1 else own for own, lineage in keys]
    dataset = replace(dataset, taxonomy=taxonomy.set_axis(pd.Index(names, dtype=object)))
    repeated = dataset.features[dataset.features.duplicated()].unique()
    if not len(repeated):
        return dataset
    if (dataset.values < 0).sum():
        raise InputError(
            f"{name} repeats the feature {listing(repeated, 5)}, and its values cannot be added "
            "up. Keep one of each, or rename them."
        )
    return add_up(dataset, names).noting(
        f"{name} repeats {counted(len(repeated), 'feature name')} ({listing(repeated, 3)}); "
        "their values are added up.",
        warning=True,
    )
