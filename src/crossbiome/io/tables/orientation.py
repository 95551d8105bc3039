"""Deciding whether a table's samples are its rows or its columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.matching import match_taxonomies
from crossbiome.data.taxonomy import describe_features
from crossbiome.data.units import in_row_order
from crossbiome.errors import InputError, listing
from crossbiome.io.headings import (
    describes_features,
    likeness,
    names_features,
    names_sample_fact,
    names_samples,
)
from crossbiome.io.tables.table import FileTable

CountIds = Callable[[Sequence[str], bool], int]
"""How many of some ids the metadata has: in its id column or, if True, in any column."""
ROWS, COLUMNS = "rows", "columns"


def check_orientation(value: str) -> str:
    """``rows`` or ``columns``, also from spellings such as ``samples-in-rows``."""
    text = value.casefold()
    rows, columns = "row" in text, "col" in text
    if rows == columns:
        raise InputError(f"--orientation is rows or columns, where the samples are; not {value!r}.")
    return ROWS if rows != text.startswith(("feature", "taxa")) else COLUMNS


def _share_known(names: list[str], like: pd.DataFrame) -> float:
    some = names[:: max(1, len(names) // 2000)]
    return float((match_taxonomies(like, describe_features(some)) >= 0).mean())


def _closed(totals: np.ndarray) -> bool:
    """Whether totals are all alike, as those of shares and rarefied counts are."""
    totals = totals[totals > 0]
    return len(totals) > 1 and bool(np.ptp(totals) < 0.01 * totals.max())


def _ids_found(table: FileTable, count_ids: CountIds | None, anywhere: bool) -> tuple[int, int]:
    if count_ids is None:
        return 0, 0
    beside = (ids for heading, ids in table.row_facts.items() if not describes_features(heading))
    in_rows = max(count_ids(ids, anywhere) for ids in (table.rows, *beside))
    return in_rows, count_ids(table.columns, anywhere)


def _evidence(
    table: FileTable, count_ids: CountIds | None, like: pd.DataFrame | None
) -> Iterator[tuple[float, float]]:
    """Support for samples in rows and in columns, from the surest evidence to the weakest."""
    in_rows, in_columns = _ids_found(table, count_ids, False)
    if not (in_rows and in_columns):  # numbered samples and features both match
        yield in_rows, in_columns
    if table.samples_in is not None:
        yield table.samples_in == ROWS, table.samples_in == COLUMNS
    if like is not None:
        yield _share_known(table.columns, like), _share_known(table.rows, like)
    lean = likeness(table.columns) - likeness(table.rows)
    yield lean > 0.25, lean < -0.25
    headings = [table.corner, *table.row_facts]
    yield (
        any(map(names_samples, headings)),
        names_features(table.corner) or sum(map(describes_features, table.row_facts)) > 1,
    )
    yield _ids_found(table, count_ids, True)
    yield (
        any(map(names_sample_fact, headings)),
        any(map(describes_features, table.row_facts))
        or any(map(names_sample_fact, table.column_facts)),
    )
    yield _closed(table.values.sum(axis=1)), _closed(table.values.sum(axis=0))
    yield lean > 0.1, lean < -0.1
    yield table.format == "DataFrame", False  # the convention of pandas and scikit-learn


def orient(
    table: FileTable, stated: str | None, count_ids: CountIds | None, like: pd.DataFrame | None
) -> FileTable:
    """The table with its samples in rows. ``samples_in`` records where the file has them."""
    if stated is None and table.naming != "table":
        stated = table.samples_in
    if stated is None:
        for in_rows, in_columns in _evidence(table, count_ids, like):
            if max(in_rows, in_columns) > 2 * min(in_rows, in_columns):
                stated = ROWS if in_rows > in_columns else COLUMNS
                break
        else:
            unmatched = "" if count_ids is None else " The metadata's ids do not settle it."
            raise InputError(
                f"Cannot tell whether the samples of {table.name} are its rows "
                f"({listing(table.rows, 2)}) or its columns ({listing(table.columns, 2)})."
                f"{unmatched} Give --orientation rows or --orientation columns."
            )
    if stated == COLUMNS:
        table = table.transposed()
    return replace(table, values=in_row_order(table.values), samples_in=stated)
