"""Taking out of a table's numbers what is no sample or no feature: metadata, totals, footnotes."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from crossbiome.data.units import dense
from crossbiome.errors import listing
from crossbiome.io.headings import (
    describes_features,
    is_feature,
    is_leftover,
    mentions_total,
    names_statistic,
    names_total,
    sample_facts,
)
from crossbiome.io.numbers import is_number
from crossbiome.io.tables.annotations import is_understood
from crossbiome.io.tables.feature_names import is_taxon
from crossbiome.io.tables.frames import texts
from crossbiome.io.tables.metadata_columns import IN_DOUBT, infer_metadata
from crossbiome.io.tables.table import Table


def set_aside(table: Table, named: Collection[str]) -> Table:
    """``named`` are the headings, in lower case, that the user says are metadata."""
    table = _as_metadata(table, sample_facts(table.columns, named, table.corner))
    if table.is_free_form:
        numeric = [h for h, cells in table.row_facts.items() if any(map(is_number, cells[:50]))]
        if numeric := [heading for heading in numeric if heading.casefold() not in named]:
            table = table.noting(f"Metadata, not features, in {table.name}: {listing(numeric)}.")
    before = {*table.rows, *table.columns}
    for _ in ("features", "samples"):
        table = table.take_columns(~_by_name(table)).transposed()
    if table.is_free_form:
        table = table.take_rows(~_statistics(table.rows))
        if table.values.shape[0] and table.columns and "none" not in named:
            table = _without_inferred(table)
        for _ in ("features", "samples"):
            table = table.take_columns(~_sums(table)).transposed()
    dropped = sorted(before.difference(table.rows, table.columns, table.row_facts))
    if table.is_free_form:
        dropped += [
            heading
            for heading, cells in table.column_facts.items()
            if not (describes_features(heading) or is_understood(heading, cells))
        ]
    if not dropped:
        return table
    table = replace(table, dropped=(*table.dropped, *dropped))
    return table.noting(f"Neither sample nor feature in {table.name}: {listing(dropped, 5)}.")


def _as_metadata(table: Table, mask: np.ndarray) -> Table:
    moved = {
        table.columns[c]: texts(dense(table.values[:, [c]])[:, 0]) for c in np.flatnonzero(mask)
    }
    return replace(table.take_columns(~mask), row_facts=table.row_facts | moved)


def _without_inferred(table: Table) -> Table:
    found = infer_metadata(table)
    for why in sorted(set(found.values())):
        names = listing(table.columns[p] for p in sorted(found) if found[p] == why)
        if why == IN_DOUBT:
            table = table.noting(
                f"Read as features of {table.name}, although their names are unlike the others': "
                f"{names}. If they describe the samples, name them in --metadata-columns."
            )
        else:
            table = table.noting(
                f"Metadata, not features, in {table.name}, since {why}: {names}. To keep them as "
                "features, give --metadata-columns none, and after a comma any that are metadata."
            )
    moved = [position for position, why in found.items() if why != IN_DOUBT]
    return _as_metadata(table, np.isin(np.arange(len(table.columns)), moved))


def _by_name(table: Table) -> np.ndarray:
    """The columns that are headed as totals, or are a sentence without any value."""
    unwanted = np.array([names_total(name) for name in table.columns], dtype=bool)
    if isinstance(table.values, np.ndarray) and len(table.columns) > 1:
        for position in np.flatnonzero(np.isnan(table.values[:1]).any(axis=0)):
            name = table.columns[position]
            empty = " " in name and np.isnan(table.values[:, position]).all()
            unwanted[position] |= empty and not is_feature(name)
    return unwanted


def _statistics(samples: list[str]) -> np.ndarray:
    """Which would-be samples, such as SD or m/z, describe the features. Initials could be ids."""
    numbered = 2 * sum(not name.isalpha() for name in samples) > len(samples)
    return np.array([names_statistic(n) and (numbered or len(n) > 3) for n in samples], dtype=bool)


def _sums(table: Table) -> np.ndarray:
    """The column that is the sum of the others, whatever it is called."""
    found = np.zeros(len(table.columns), dtype=bool)
    if len(table.columns) < 3 or not table.rows:
        return found
    largest = int(np.nansum(dense(table.values[:20]), axis=0).argmax())
    name = table.columns[largest]
    if is_taxon(name) or (is_leftover(name) and not mentions_total(name)):
        return found  # a taxon above the others is part of a stack of ranks
    own = np.nan_to_num(dense(table.values[:, [largest]])[:, 0])
    rest = table.values.sum(axis=1)
    for row in np.flatnonzero(np.isnan(rest)):
        rest[row] = np.nansum(dense(table.values[[row]]))
    if np.isinf(rest).any():
        return found
    rest = rest - own
    if mentions_total(name):  # it may be from before rare features were filtered out
        found[largest] = (own >= 0.99 * rest).all() and rest.min() >= 0
    elif len(table.columns) > 3 and np.count_nonzero(own) > 3:
        found[largest] = np.allclose(own, rest, rtol=2e-3, atol=0)
    return found
