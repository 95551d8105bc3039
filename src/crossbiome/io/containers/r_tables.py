"""R's matrices and data frames as feature tables, and as sheets of text."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import pandas as pd

from crossbiome.data.columns import Label
from crossbiome.data.journal import noted
from crossbiome.data.units import dense
from crossbiome.errors import listing
from crossbiome.io.containers import r_values as r
from crossbiome.io.containers.parts import Part, describes_samples, sheet_part, sheet_text
from crossbiome.io.containers.r_serialization import RObject
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.headings import describes_features
from crossbiome.io.tables.dialects import Reading, read_text, with_dialect
from crossbiome.io.tables.frames import from_frame, texts
from crossbiome.io.tables.table import Table

TextColumns = Sequence[tuple[str, list[str]]]
_WIDE = 20
"""From this many columns of numbers on, a data frame is no report of a profiler."""


def lazy_sheet(name: str, columns: Callable[[], TextColumns]) -> InputFile:
    """Text that is made only if it is read. Factors are declared as QIIME 2 does it."""

    @cache
    def text() -> bytes:
        with library_errors(name, "R data"):
            found = columns()
            rows = list(zip(*([heading, *cells] for heading, cells in found), strict=True))
        factors = [any(isinstance(cell, Label) for cell in cells) for _, cells in found[1:]]
        if any(factors):
            rows.insert(1, ("#q2:types", *("categorical" * factor for factor in factors)))
        return sheet_text(rows)

    return InputFile(name, 0, lambda: io.BytesIO(text()))


def _note_nested(name: str, nested: list[str]) -> None:
    if nested:
        noted(f"Not used from {name}: the nested columns {listing(nested, 5)}.")


def _text_columns(name: str, value: RObject) -> TextColumns:
    columns: TextColumns
    if _is_numeric_matrix(value):
        cells = map(texts, dense(r.matrix_values(value)).T)
        columns = list(zip(r.dimension_names(value)[1] or (), cells, strict=True))
    else:
        columns, nested = r.text_columns(r.columns(value))
        _note_nested(name, nested)
    height = len(columns[0][1]) if columns else 0
    return [("", r.row_names(value) or texts(range(1, height + 1))), *columns]


def as_sheet(name: str, value: RObject) -> InputFile:
    return lazy_sheet(name, partial(_text_columns, name, value))


def _is_numeric_matrix(value: RObject) -> bool:
    return r.shape(value) is not None and not value.is_text


def _is_wide(value: RObject) -> bool:
    """Whether a data frame is mostly numbers, and no long table, which repeats its ids."""
    others = [cells for _, cells in value.items() if not r.is_quantity(cells)]
    ids = (r.cells(others[0]) or []) if others else []
    numeric = len(value.items()) - len(others)
    return numeric >= max(_WIDE, len(others)) and len(set(ids)) == len(ids)


def is_large_table(value: RObject) -> bool:
    """Whether it has too many columns of numbers to be metadata or a taxonomy."""
    if _is_numeric_matrix(value):
        return len(r.dimension_names(value)[1] or ()) >= _WIDE
    return len(value.items()) >= 500 and _is_wide(value)


def _matrix_table(name: str, matrix: RObject, /, reading: Reading) -> Table:
    rows, columns = (names or [] for names in r.dimension_names(matrix))
    values = r.matrix_values(matrix)
    if values.shape != (len(rows), len(columns)):
        raise ValueError("the names do not fit the table")
    return with_dialect(Table(name, "table", values, rows, columns), [], reading)


def _frame_table(name: str, frame: RObject, /, reading: Reading) -> Table:
    vectors = (
        (heading, r.numbers(vector) if r.is_quantity(vector) else r.cells(vector))
        for heading, vector in frame.items()
        if r.is_column(vector)
    )
    _note_nested(name, [heading for heading, vector in frame.items() if not r.is_column(vector)])
    headings, columns = zip(*vectors, strict=True)
    body = pd.DataFrame(dict(enumerate(columns))).set_axis(headings, axis=1)
    index = pd.Index(r.row_names(frame) or body.index + 1)
    body.index = index.astype(int) if frame["row.names"].is_numeric else index
    table = replace(from_frame(name, body, reading.named), format="table")
    return with_dialect(table, [], reading)


def as_part(name: str, value: RObject) -> Part:
    """Numbers go straight into an array; other layouts are left to the readers of text."""
    if _is_numeric_matrix(value):
        rows, headings = (names or [] for names in r.dimension_names(value))
        ids, read = [rows, headings], _matrix_table
    elif _is_wide(value):
        headings = [heading for heading, _ in value.items()]
        rows = r.cells(value.items()[0][1]) or []
        ids, read = [rows, headings, r.row_names(value) or []], _frame_table
    else:
        sheet = as_sheet(name, value)
        return sheet_part(sheet, lambda how: read_text(sheet, replace(how, sheet=None, mark=".")))
    words = sum(not (r.is_quantity(c) or describes_features(h)) for h, c in value.items()[1:])
    return Part(
        name=name,
        numbers=len(rows) * (len(headings) - words),
        share=0 if describes_samples(headings) else 1 - words / len(headings),
        ids=ids,
        read=partial(read, name, value),
    )
