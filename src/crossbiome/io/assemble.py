"""From a table with samples in rows to a Dataset: what is a feature, and at which level."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, counted, listing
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
from crossbiome.data.units import Units, dense
from crossbiome.io.annotations import is_understood, lineages_in, taxon_ids_in
from crossbiome.io.frames import texts
from crossbiome.io.headings import (
    describes_features,
    is_feature,
    names_sample_fact,
    names_samples,
    names_total,
    sample_facts,
)
from crossbiome.io.numbers import is_number
from crossbiome.io.sheets import metadata_frame
from crossbiome.io.table import NotATable, Table

_FREE_FORM = ("table", "xlsx", "rds", "parquet", "DataFrame")
_STRATUM = re.compile(r"\|(?:[gs]__|unclassified$)")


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


def set_aside(table: Table, named: Collection[str]) -> Table:
    """Take out of the numbers what is no sample or no feature: metadata, totals and footnotes."""
    facts = sample_facts(table.columns, named, table.corner)
    moved = {
        table.columns[c]: texts(dense(table.values[:, [c]])[:, 0]) for c in np.flatnonzero(facts)
    }
    table = replace(table.take_columns(~facts), row_facts=table.row_facts | moved)
    dropped = []
    for _ in ("features", "samples"):
        unwanted = np.array([names_total(name) for name in table.columns], dtype=bool)
        last = len(table.columns) - 1
        while last > 0 and (unwanted[last] or _is_footnote(table, last)):
            unwanted[last], last = True, last - 1
        dropped += [table.columns[position] for position in np.flatnonzero(unwanted)]
        table = table.take_columns(~unwanted).transposed()
    if table.format in _FREE_FORM:
        dropped += [
            heading
            for heading, cells in table.column_facts.items()
            if not (describes_features(heading) or is_understood(heading, cells))
        ]
        numeric = [h for h, cells in table.row_facts.items() if any(map(is_number, cells[:50]))]
        if numeric := [heading for heading in numeric if heading.casefold() not in named]:
            table = table.noting(f"Metadata, not features, in {table.name}: {listing(numeric)}.")
    if dropped:
        table = table.noting(f"Neither sample nor feature in {table.name}: {listing(dropped, 5)}.")
    return table


def _is_footnote(table: Table, column: int) -> bool:
    name = table.columns[column]
    return " " in name and not is_feature(name) and np.isnan(dense(table.values[:, [column]])).all()


def require_features(table: Table) -> None:
    """Refuse a sample sheet or taxonomy that was given as the table."""
    if table.rows == ["Size"]:
        raise NotATable(f"{table.name} is mothur's taxonomy of OTUs, which goes with --taxonomy.")
    few = 2 * len(table.columns) < len(table.row_facts) and not any(map(is_feature, table.columns))
    if table.format in _FREE_FORM and (few or not table.columns):
        raise NotATable(
            f"{table.name} looks like a sample sheet, with columns such as "
            f"{listing(table.row_facts, 3)}. Give the feature table first and the metadata after "
            "it, or --format table if this is the feature table."
        )


def _why_absent(table: Table, faulty: np.ndarray) -> str | None:
    """The evidence that missing cells are features that were not found, as after an outer join."""
    values = table.values
    if not isinstance(values, np.ndarray) or (values < 0).any():
        return None
    known = ~np.isnan(values)
    totals = values.sum(axis=1, where=known)
    if any(np.allclose(totals[faulty], whole, rtol=1e-4) for whole in (1, 100)):
        return "their samples add up to the whole without them"
    if known.mean() > 0.9 or (values == 0).any():
        return None
    shares = any(0.9 * whole < totals.min() and totals.max() < 1.01 * whole for whole in (1, 100))
    counts = totals.min() > 105 and not (values[known] % 1).any()
    if shares or counts or table.format not in (*_FREE_FORM, "h5ad"):
        return "it holds abundances, many such cells, and no zero"
    return None


def _finite(table: Table, missing_is_zero: bool) -> Table:
    values = table.values
    faulty = np.flatnonzero(~np.isfinite(values.sum(axis=1)))
    if len(faulty) and not missing_is_zero and (why := _why_absent(table, faulty)):
        missing_is_zero = True
        table = table.noting(f"Empty and NA cells of {table.name} are read as 0, since {why}.")
    if missing_is_zero and len(faulty):
        stored = values.data if isinstance(values, sparse.csr_array) else values
        np.nan_to_num(stored, copy=False, posinf=np.inf, neginf=-np.inf)
        faulty = np.flatnonzero(~np.isfinite(values.sum(axis=1)))
    if not len(faulty):
        return table
    cells = dense(values[faulty[:1]])[0]
    column = int(np.argmax(~np.isfinite(cells)))
    problem = f"{cells[column]} is not a finite number. Correct the cell."
    if np.isnan(cells[column]):
        problem = (
            "the cell is empty or NA. If such cells mean that a feature was not found, give "
            "--missing zero; if this heading is no feature, name it in --metadata-columns."
        )
    raise InputError(
        f"{table.name}, sample {table.rows[faulty[0]]!r}, feature "
        f"{table.columns[column][-80:]!r}: {problem}"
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


def assemble(
    table: Table, *, level: str | None, preferred: str | None, units: Units | None,
    missing_is_zero: bool, mark: str | None,
) -> Dataset:  # fmt: skip
    """``preferred`` is a level to take if the table offers it and no ``level`` is given."""
    for kind, names in (("sample", table.rows), ("feature", table.columns)):
        if "" in names:
            raise InputError(f"{table.name}: {kind} {names.index('') + 1} has no name. Name it.")
    table = _one_stratum(_finite(table, missing_is_zero), STRATIFIED in (level, level or preferred))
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
    if table.stacked or is_stacked(dataset.values, dataset.taxonomy):
        dataset, level = _one_rank(dataset, level, preferred), None
    dataset = with_units(_distinct(dataset, table.name), units, table.units, table.name)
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
    if dataset.values.min() < 0:
        raise InputError(
            f"{name} repeats the feature {listing(repeated, 5)}, and its values cannot be added "
            "up. Keep one of each, or rename them."
        )
    return add_up(dataset, names).noting(
        f"{name} repeats {counted(len(repeated), 'feature name')} ({listing(repeated, 3)}); "
        "their values are added up.",
        warning=True,
    )
