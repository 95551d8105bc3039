"""Choosing the sample sheet among several sheets, and joining a table with it."""

import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.sample_ids import join_metadata, no_overlap
from crossbiome.errors import InputError
from crossbiome.io.headings import names_samples
from crossbiome.io.sheets.sheet import Sheet, find_ids, metadata_frame
from crossbiome.io.tables.annotations import taxonomy_facts
from crossbiome.io.tables.plain import holds_text
from crossbiome.io.tables.table import Table


def sheet_metadata(sheet: Sheet, heading: str, mark: str | None) -> pd.DataFrame:
    facts = {h: cells for h, cells in sheet.columns.items() if h and h != heading}
    return metadata_frame(sheet.name, sheet.columns[heading], heading, facts, mark)


def _text_columns(sheet: Sheet) -> int:
    return sum(holds_text(cells[:50]) for cells in sheet.columns.values())


def may_be_metadata(sheet: Sheet, table: Table) -> bool:
    """Whether another sheet of the table's workbook is neither its taxonomy nor a like table."""
    same = len(set(table.columns).intersection(sheet.columns))
    return 2 * same <= len(table.columns) and (
        any(map(names_samples, sheet.columns)) or taxonomy_facts(sheet) is None
    )


def join_sheets(
    dataset: Dataset, name: str, naming: str, sheets: list[Sheet], id_column: str | None,
    mark: str | None,
) -> Dataset:  # fmt: skip
    """The dataset of the table ``name``, joined with the sheet that has most of its ids."""
    if naming == "position":
        raise InputError(
            f"{name} has no sample ids, so it cannot be joined with {sheets[0].name}. "
            "Add the ids, or put the metadata in the table."
        )
    ids, from_files = dataset.samples.tolist(), naming == "file"
    wanted = id_column if len(sheets) == 1 else None
    found = [(s, *find_ids(s, ids, wanted, from_files=from_files)) for s in sheets]
    sheet, heading, count = max(found, key=lambda item: (item[2], _text_columns(item[0])))
    if not count and len(set(ids).intersection(sheet.columns)) > 1:
        sheet = sheet.transposed()
        heading, count = find_ids(sheet, ids, None)
    if not count:
        raise InputError(no_overlap(ids, sheet.columns[heading], (name, sheet.name)))
    if sum(item[2] == count for item in found) > 1:
        dataset = dataset.noting(
            f"The metadata are those of {sheet.name}; --metadata-sheet chooses another sheet."
        )
    frame = sheet_metadata(sheet, heading, mark)
    if set(dataset.features) <= set(frame.columns):  # the table was given as its own metadata
        frame = frame.drop(columns=dataset.features)
    return join_metadata(dataset, frame, (name, sheet.name), from_files=from_files)
