"""Files that hold several sheets or objects, and choosing the feature table among them."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crossbiome.errors import InputError, choose, listing
from crossbiome.io.delimited import open_delimited
from crossbiome.io.files import InputFile
from crossbiome.io.headings import describes_features, names_sample_fact, names_samples
from crossbiome.io.numbers import is_number, is_text, limit_value
from crossbiome.io.tables.dialects import Reading
from crossbiome.io.tables.frames import index_columns, texts
from crossbiome.io.tables.table import Table

KnownIds = Callable[[str, Sequence[str]], int]
"""How many of some ids the metadata has, leaving aside its sheet of the given name."""


def sheet_text(rows: Iterable[Iterable[Any]]) -> bytes:
    """Rows of typed cells as text, so that one reader finds titles, headers and faults in both."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(texts, rows))
    return text.getvalue().encode("utf-8-sig")


def frame_as_sheet(name: str, frame: pd.DataFrame) -> InputFile:
    columns = [*index_columns(frame), *((h, texts(cells)) for h, cells in frame.items())]
    rows = zip(*([heading, *cells] for heading, cells in columns), strict=True)
    return InputFile.holding(name, sheet_text(rows))


@dataclass(frozen=True)
class Part:
    """A sheet or an object that may be the feature table.

    Attributes
    ----------
    name
        What messages call it, with its file.
    numbers, share
        Roughly how many numbers it holds, and their share of its cells beside the names.
    ids
        The rows and columns of text in which its sample ids may be.
    """

    name: str
    numbers: float
    share: float
    ids: Sequence[Sequence[str]]
    read: Callable[[Reading], Table]

    @property
    def is_table(self) -> bool:
        return self.share > 0.8


def sheet_part(sheet: InputFile, read: Callable[[Reading], Table]) -> Part:
    try:
        text = open_delimited(sheet)
    except InputError:
        return Part(sheet.name, 0, 0, (), read)
    filled = {p: c for p, c in enumerate(zip(text.header, *text.probe, strict=True)) if any(c)}
    columns = list(filled.values())
    measured = [column[1:] for column in columns[1:] if not describes_features(column[0])]
    cells = [cell for column in measured for cell in column]
    numbers = sum(is_number(cell) or limit_value(cell) is not None for cell in cells)
    words = sum(is_text(cell) and limit_value(cell) is None for cell in cells)
    places = [*list(filled)[:3], *(p for p in filled if names_samples(text.header[p]))]
    rows = (line.split(text.separator, max(places, default=0) + 1) for _, line in text.body)
    sides = [[row[p].strip() if p < len(row) else "" for p in places] for row in rows]
    return Part(
        name=sheet.name,
        numbers=numbers * len(sides) / max(1, len(text.probe)),
        share=0 if describes_samples(text.header[1:]) else numbers / max(1, numbers + words),
        ids=[text.header, *zip(*sides, strict=True)],
        read=read,
    )


def describes_samples(headings: Sequence[str]) -> bool:
    """Whether numbers under these headings are metadata, such as age and BMI."""
    return 2 * sum(map(names_sample_fact, headings)) > len(headings)


def _evident(parts: dict[str, Part]) -> str | None:
    """The only part that is all numbers or, failing that, one that has far the most."""
    if len(parts) == 1:
        return next(iter(parts))
    pure = [label for label, part in parts.items() if part.share > 0.95]
    largest, runner_up, *_ = sorted(parts, key=lambda label: parts[label].numbers, reverse=True)
    by_far = parts[largest].numbers >= 2 * parts[runner_up].numbers
    return largest if pure == [largest] or (len(pure) < 2 and by_far) else None


def _matching(parts: dict[str, Part], known_ids: KnownIds | None) -> dict[str, Part]:
    """The parts that have about as many of the metadata's samples as any has."""
    if known_ids is None or len(parts) < 2:
        return {}
    counts = {
        label: max((known_ids(part.name, ids) for ids in part.ids), default=0)
        for label, part in parts.items()
    }
    most = max(counts.values())
    return {label: parts[label] for label, count in counts.items() if 2 * count > most}


def read_part(
    name: str, parts: dict[str, Part], reading: Reading, known_ids: KnownIds | None
) -> Table:
    """The part of the file ``name`` that --sheet names, or else the evident one."""
    if not parts:
        raise InputError(f"{name} is empty.")
    tables = {label: part for label, part in parts.items() if part.is_table}
    matching = _matching(tables, known_ids)
    if reading.sheet is not None:
        chosen = choose(reading.sheet, parts, "--sheet")
    elif (evident := _evident(matching if 0 < len(matching) < len(tables) else parts)) is not None:
        chosen = evident
    else:
        likely = matching or (tables if len(tables) > 1 else parts)
        raise InputError(
            f"{name} holds several tables: {listing(likely, 40)}. Name the one that is the "
            "feature table with --sheet."
        )
    part = parts[chosen]
    if known_ids and len(parts) > 1 and not any(known_ids(part.name, ids) for ids in part.ids):
        numeric = {label: other for label, other in parts.items() if other.share > 0.5}
        if better := _matching(numeric, known_ids):
            raise InputError(
                f"No sample id of the metadata is in {part.name}, but they are in "
                f"{listing(better)}. If that is the feature table, name it with --sheet; "
                "otherwise make the ids agree."
            )
    table = part.read(reading)
    others = [label for label in tables if label != chosen]
    if not others:
        return table
    why = ", since it has the metadata's sample ids" * (list(matching) == [chosen])
    return table.noting(
        f"The feature table is {part.name}{why}. Other tables in the file, which --sheet chooses: "
        f"{listing(others)}."
    )
