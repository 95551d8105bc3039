"""Sheets of text, such as metadata, from any file or from a DataFrame."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crossbiome.data.columns import Label, declared, fold
from crossbiome.data.journal import noted
from crossbiome.data.missing import may_be_missing
from crossbiome.data.sample_ids import match_ids, require_distinct
from crossbiome.errors import InputError, choose, counted, listing, suggestion
from crossbiome.io.containers.binary import read_parquet
from crossbiome.io.containers.formats import unpack
from crossbiome.io.delimited import declared_types, open_delimited, split
from crossbiome.io.files import InputFile
from crossbiome.io.headings import names_ids, names_samples
from crossbiome.io.numbers import decimal_marks, is_number, is_text, plain_number
from crossbiome.io.output.tidy import unguard
from crossbiome.io.short_rows import require_whole_rows
from crossbiome.io.tables.frames import index_columns, texts
from crossbiome.io.tables.plain import is_row_count
from crossbiome.io.tables.table import Facts, distinct_headings

_DITTO = frozenset({'"', "''", "〃", "”", "“", "„", "ditto", "Ditto"})
_MARKED = re.compile(r"[,%]|\d[ \u202f'’]\d|\.\d{3}\.")


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of text. Which of them holds the ids is still open."""

    name: str
    columns: Facts

    def heading(self, wanted: str, option: str) -> str:
        for heading in self.columns:
            if fold(heading).lstrip("#") == fold(wanted).lstrip("#"):
                return heading
        raise InputError(
            f"{option}: {self.name} has no column {wanted!r}.{suggestion(wanted, self.columns)} "
            f"Its columns are {listing(self.columns, 40)}."
        )

    def transposed(self) -> "Sheet":
        rows = zip(*([heading, *cells] for heading, cells in self.columns.items()), strict=True)
        return _sheet(self.name, [(row[0], list(row[1:])) for row in rows])


def _sheet(name: str, pairs: list[tuple[str, list[str]]]) -> Sheet:
    distinct = dict.fromkeys((heading, tuple(cells)) for heading, cells in pairs)
    kept = [(heading, cells) for heading, cells in distinct if heading or any(cells)]
    if not kept:
        raise InputError(f"{name} is empty.")
    headings = distinct_headings([heading for heading, _ in kept])
    return Sheet(name, {h: list(cells) for h, (_, cells) in zip(headings, kept, strict=True)})


def text_sheet(file: InputFile) -> Sheet:
    text = open_delimited(file)
    written, rows = {}, []
    for record in text.body:
        cells = split(record[1], text.separator)
        row = list(map(unguard, text.fitted(record[0], cells, pad=True)))
        if row != text.header:
            written[record[0]] = cells
            rows.append(row)
    require_whole_rows(file, text.header, written)
    columns = [(h, [row[p] for row in rows]) for p, h in enumerate(text.header)]
    return _typed_sheet(file.name, columns, text.types)


def frame_sheet(name: str, frame: pd.DataFrame) -> Sheet:
    columns = index_columns(frame) + [(str(h).strip(), texts(c)) for h, c in frame.items()]
    # pandas reads QIIME 2's row of types as a sample.
    first = [cell for _, cells in columns for cell in cells[:1]]
    if types := declared_types([heading for heading, _ in columns], first):
        columns = [(heading, cells[1:]) for heading, cells in columns]
    return _typed_sheet(name, columns, types)


def _typed_sheet(
    name: str, columns: list[tuple[str, list[str]]], types: Mapping[str, Any]
) -> Sheet:
    columns = [(heading, _without_dittos(name, heading, cells)) for heading, cells in columns]
    return _sheet(name, [(h, declared(c, types[h]) if h in types else c) for h, c in columns])


def _without_dittos(name: str, heading: str, cells: list[str]) -> list[str]:
    if _DITTO.isdisjoint(cells[1:]):
        return cells
    marks = counted(sum(cell in _DITTO for cell in cells[1:]), "ditto mark")
    noted(f"{name}, column {heading!r}: {marks} read as the value above.")
    filled = cells[:1]
    for cell in cells[1:]:
        filled.append(filled[-1] if cell in _DITTO else cell)
    return filled


def read_sheets(source: Any, name: str, sheet: str | None = None, skip: str = "") -> list[Sheet]:
    """Every sheet of an `InputFile` but the one named ``skip``, or a DataFrame as one."""
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame):
        return [frame_sheet(name, source)]
    if not isinstance(source, InputFile):
        raise InputError(f"{name.capitalize()} must be a path or a DataFrame.")
    kind, parts = unpack(source)
    if kind == "text":
        return [text_sheet(source)]
    if kind == "parquet":
        return [frame_sheet(source.name, read_parquet(source))]
    if sheet is not None:
        return [text_sheet(parts[choose(sheet, parts, "--metadata-sheet")])]
    wanted = [p for p in parts.values() if p.name != skip and not p.name.endswith(".biom")]
    if not wanted:
        raise InputError(f"{source.name} holds a feature table, or nothing, but not {name}.")
    return [text_sheet(wanted[0])] if len(wanted) == 1 else readable_sheets(wanted)


def readable_sheets(files: Sequence[InputFile]) -> list[Sheet]:
    """Those of a workbook's sheets that are tables; others hold notes or charts."""
    sheets, errors = [], []
    for file in files:
        try:
            sheets.append(text_sheet(file))
        except InputError as error:
            errors.append(error)
    if errors and not sheets:
        raise errors[0]
    return sheets


def find_ids(
    sheet: Sheet,
    ids: Sequence[str],
    wanted: str | None,
    *,
    from_files: bool = False,
    anywhere: bool = True,
) -> tuple[str, int]:
    """The column that holds the sample ids, and how many of ``ids`` it matches.

    Unless ``anywhere``, it is the first column or one with a heading such as sample_id.
    """

    def matches(heading: str) -> int:
        return int((match_ids(ids, sheet.columns[heading], from_files=from_files)[0] >= 0).sum())

    if wanted is not None:
        heading = sheet.heading(wanted, "--id-column")
        return heading, matches(heading)
    headings = list(sheet.columns)
    counts_rows = len(headings) > 1 and is_row_count(headings[0], sheet.columns[headings[0]])
    named = [*filter(names_samples, headings), *filter(names_ids, headings[: counts_rows + 1])]
    likely = [*named, headings[counts_rows], *filter(names_ids, headings)]
    # Other columns match by chance (ages, numbered samples) unless they are ids too.
    present = set(ids)
    for heading, cells in sheet.columns.items() if anywhere else ():
        filled = [cell for cell in cells if cell]
        unique = len(set(filled)) == len(filled)
        plausible = 2 * len(present.intersection(filled)) > min(len(filled), len(ids)) or (
            bool(filled) and is_text(filled[0])
        )
        if unique and plausible and not (counts_rows and named and heading == headings[0]):
            likely.append(heading)
    if not anywhere:  # a first column of labels holds no ids
        likely = [h for h in likely if h in named or _mostly_distinct(sheet.columns[h])]
        if not likely:
            return headings[0], 0
    scores = {heading: matches(heading) for heading in dict.fromkeys(likely)}
    best = max(scores, key=scores.__getitem__)
    if named and 2 * scores[named[0]] > scores[best] and not any(map(is_text, sheet.columns[best])):
        best = named[0]
    return best, scores[best]


def _mostly_distinct(cells: list[str]) -> bool:
    return len(set(cells)) > 0.8 * len(cells)


def metadata_frame(
    name: str, ids: list[str], heading: str, facts: Facts, mark: str | None
) -> pd.DataFrame:
    """A Dataset's metadata. Rows without an id are dropped; numbers get a decimal point."""
    frame = pd.DataFrame(
        {column: _with_points(cells, mark) for column, cells in facts.items()},
        index=pd.Index(ids, name=heading.lstrip("# ") or "sample_id", dtype=object), dtype=object,
    )  # fmt: skip
    frame = frame[frame.index != ""]
    require_distinct(frame.index.tolist(), name, " If another column holds them, give --id-column.")
    return frame.where(frame != "")


def _with_points(cells: list[str], mark: str | None) -> list[str]:
    distinct = set(cells)
    if not any(map(_MARKED.search, distinct)) or any(isinstance(c, Label) for c in distinct):
        return cells
    if any(is_text(cell) and not may_be_missing(cell.casefold()) for cell in distinct):
        return cells
    marks = {mark} if mark else decimal_marks(filter(is_number, distinct))
    if len(marks) > 1 and any("," in cell or "." in cell for cell in distinct):
        return cells
    plain = {cell: plain_number(cell, max(marks)) for cell in distinct}
    # The sign stays, since another cohort's sheet may write 21% as 0.21.
    return [n + "%" * ("%" in cell) if (n := plain[cell]) else cell for cell in cells]
