"""The layout of delimited text: its separator, its header, and what stands around them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from crossbiome.data.columns import Label, Number
from crossbiome.errors import InputError
from crossbiome.io.files import InputFile
from crossbiome.io.headings import is_corner, names_features
from crossbiome.io.numbers import is_number, is_text
from crossbiome.io.output.tidy import unguard

Record = tuple[int, str]
"""A line's number and its text."""

_PROBE_LINES, _PROBE_CHARACTERS = 300, 400_000
_OPEN_QUOTE = re.compile(r'(?:^|[\t,;]) *"(?:[^"]|"")*+$')
_LONE_QUOTE = re.compile(r'(?<=([\t,;]))"(?=\1|$)')
Types = dict[str, type[Label] | type[Number]]
_TYPES: Types = {"categorical": Label, "numeric": Number}
_FILLED = re.compile(r'[^\s,;"]')


@dataclass
class Delimited:
    """A text table, read as far as its header. ``probe`` previews the first rows of ``body``."""

    name: str
    separator: str
    comments: list[str]
    header: list[str]
    probe: list[list[str]]
    body: Iterator[Record]
    types: Types = field(default_factory=dict)
    """What a row ``#q2:types`` declares, by heading."""

    def cells(self, record: Record, *, pad: bool = False) -> list[str]:
        """A row, as wide as the header. ``pad`` accepts one that ends early."""
        return self.fitted(record[0], split(record[1], self.separator), pad=pad)

    def fitted(self, number: int, cells: list[str], *, pad: bool) -> list[str]:
        width = len(self.header)
        if any(cells[width:]) or (len(cells) < width and not pad):
            raise InputError(
                f"{self.name}, line {number} ({cells[0][:60]!r}) has {len(cells)} cells, but the "
                f"header has {width}. Look for a missing or stray separator there."
            )
        return cells[:width] + [""] * (width - len(cells))

    def rows(self) -> Iterator[list[str]]:
        return ([unguard(c) for c in self.cells(record, pad=True)] for record in self.body)


def split(line: str, separator: str) -> list[str]:
    """A line's cells, unquoted and trimmed. A space as separator means any run of spaces."""
    if separator == " ":
        line = line.strip()
    if '"' in line:
        if "\n" not in line and (separator == "\t" or line.count('"') % 2):
            line = _LONE_QUOTE.sub(lambda m: '"' * (4 if m[1] == separator else 1), line)
        with suppress(csv.Error):  # a cell longer than any real one: the separator is another
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            return [cell.strip() for cell in cells]
    return [cell.strip() for cell in line.split(None if separator == " " else separator)]


def records(file: InputFile) -> Iterator[Record]:
    """The lines that hold anything. A quoted cell may run over several."""
    lines = enumerate(pairwise(chain(file.lines(), [""])), 1)
    blanks, previous = 0, ""
    for number, (line, following) in lines:
        if "\0" in line:
            raise InputError(
                f"{file.name}, line {number} holds a NUL character, so the file is damaged or is "
                "no plain text. Export it again."
            )
        if '"' in line and _opens_quote(line, following):
            if 0 < previous.count("\t") == line.count("\t") == following.count("\t"):
                raise _open_quote(file, number)  # the cell would swallow whole rows
            for _, (more, _) in islice(lines, 50):
                line += "\n" + more
                if more.count('"') % 2:
                    break
            else:
                raise _open_quote(file, number)
        if _FILLED.search(line) and not line.startswith("```"):
            previous = line
            yield number, line
        elif (blanks := blanks + 1) > 2_000_000:
            raise InputError(f"{file.name} has over 2,000,000 empty lines. Remove them.")


def _opens_quote(line: str, following: str) -> bool:
    """A quote that is a cell of its own, in a row like the next, is a ditto mark."""
    if not line.count('"') % 2 or line[0] == "#" or not _OPEN_QUOTE.search(line):
        return False
    lone = _LONE_QUOTE.search(line)
    return not lone or (bool(following) and 2 * following.count(lone[1]) <= line.count(lone[1]))


def no_rows(name: str) -> InputError:
    return InputError(f"{name} has a header, but no rows beneath it.")


def _open_quote(file: InputFile, number: int) -> InputError:
    return InputError(f"{file.name}, line {number} opens a quote that is never closed.")


def declared_types(header: list[str], row: list[str]) -> Types:
    """The types in QIIME 2's row under the header; none if it is another row."""
    kinds = [cell.casefold() for cell in row]
    if not {"#q2:types", "#sk:types"}.intersection(kinds[:2]):
        return {}
    return {h: _TYPES[kind] for h, kind in zip(header, kinds, strict=False) if kind in _TYPES}


def is_comment(line: str) -> bool:
    return line.startswith(("#", '"#'))


def find_separator(lines: list[str]) -> str:
    """The one that splits the most lines alike."""
    data = [line for line in lines if not is_comment(line)][:30] or lines
    if 2 * sum("\t" in line.rstrip() for line in data) >= len(data):
        return "\t"
    last_comment = [line for line in lines[:30] if is_comment(line)][-1:]  # it may be the header
    data = data + last_comment
    scores = {}
    for separator in ";,| ":
        widths = Counter(len(split(line, separator)) for line in data)
        if 2 * widths.pop(1, 0) <= len(data) and widths:
            scores[separator] = widths.most_common(1)[0][1] - (separator in "| ") * len(data) / 2
    return max(scores, key=scores.__getitem__, default="\t")


def reach(cells: list[str]) -> int:
    """The width without empty cells at the end."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1]), 0)


def _all_text(cells: list[str]) -> bool:
    return all(is_text(cell) for cell in cells[1:] if cell)


def _header_row(rows: list[list[str]], comment: list[bool]) -> int:
    """Titles and comments come first; the last comment may be the header itself."""
    data = [row for row, skip in zip(rows, comment, strict=True) if not skip] or rows
    filled = sorted(sum(map(bool, row)) for row in data)[len(data) * 3 // 4]
    for position, row in enumerate(rows[:-1]):
        count, following = sum(map(bool, row)), rows[position + 1]
        if comment[position]:
            if all("=" in cell for cell in row if cell):  # a tool's settings
                continue
            later = (rows[p] for p in range(position + 1, len(rows)) if not comment[p])
            first = next(later, following)
            if count < max(2, filled - 1) or (comment[position + 1] and is_corner(following[0])):
                continue
            if is_corner(row[0]) or not (comment[position + 1] or _all_text(first)):
                return position
            continue
        if comment[position + 1] and (count == 1 or names_features(following[0])):
            continue
        one_sample = count == 1 and filled == 2
        if one_sample and (not row[0] or is_number(following[reach(following) - 1])):
            return position
        # A header may lack its first cell, and rows of metadata may follow it.
        short = count < sum(map(bool, following)) - (count > 2 or not row[0])
        above_header = short and (
            is_corner(following[0])
            or (_all_text(following) and not _all_text(rows[-1]) and not is_corner(row[0]))
        )
        if count >= min(filled, max(2, filled / 2)) and not above_header:
            return position
    return len(rows) - 1


def _first_records(source: Iterator[Record]) -> list[Record]:
    first, size = [], 0
    for record in source:
        first.append(record)
        size += len(record[1])
        if len(first) >= _PROBE_LINES or (size > _PROBE_CHARACTERS and len(first) >= 20):
            break
    return first


def _without_comments(source: Iterable[Record], separator: str, width: int) -> Iterator[Record]:
    """An id such as ``#12`` may begin a full row."""
    for record in source:
        line = record[1]
        if not is_comment(line) or not (
            line.lstrip('"').startswith(("# ", "##", "#q2:", "#sk:", "#SampleID"))
            or sum(map(bool, split(line, separator))) < max(2, width / 2)
        ):
            yield record


def open_delimited(file: InputFile) -> Delimited:
    source = records(file)
    first = _first_records(source)
    if not first:
        raise InputError(f"{file.name} is empty.")
    lines = [line for _, line in first]
    separator = find_separator(lines)
    rows = [split(line, separator) for line in lines]
    position = _header_row(rows, [is_comment(line) for line in lines])
    header = [unguard(cell) for cell in rows[position][: reach(rows[position])]]
    body = list(_without_comments(first[position + 1 :], separator, len(header)))
    cells = dict(zip((number for number, _ in first), rows, strict=True))
    probe = [cells[number] for number, _ in body]
    if 2 * sum(reach(row) == len(header) + 1 for row in probe) > len(probe):
        # R leaves out the heading of the row names.
        ids_named = is_corner(header[0]) and not all(row[0].isdigit() for row in probe)
        header = [*header, ""] if ids_named and not is_number(probe[0][-1]) else ["", *header]
    width = len(header)
    directives = (declared_types(header, row) for row in rows[position + 1 : position + 4])
    return Delimited(
        name=file.name,
        separator=separator,
        comments=lines[:position],
        header=header,
        probe=[row[:width] + [""] * (width - len(row)) for row in probe],
        body=chain(body, _without_comments(source, separator, width)),
        types=next(filter(None, directives), {}),
    )
