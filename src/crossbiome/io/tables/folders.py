"""Many per-sample profiles as one table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from scipy import sparse

from crossbiome.data.sample_ids import require_distinct
from crossbiome.data.units import dense_if_small
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.containers.formats import read_file
from crossbiome.io.delimited import open_delimited
from crossbiome.io.files import InputFile
from crossbiome.io.headings import letters
from crossbiome.io.tables.dialects import Reading
from crossbiome.io.tables.layouts import layout_of
from crossbiome.io.tables.profilers import sample_of
from crossbiome.io.tables.reports import open_report
from crossbiome.io.tables.table import Facts, FileTable, all_distinct

_NO_PROFILE = re.compile(
    r"\.(?:log|err|md5?|html|pdf|png|sh|py|r|ya?ml|[sb]am|f(?:ast)?[qa]|bowtie2(?:out)?|mapout)"
)
_EMU_DERIVED = re.compile(r"^emu-combined-|_rel-abundance-|_read-assignment-distributions")


class _Pile:
    """Samples of one format and database. Each costs time in proportion to its own rows."""

    def __init__(self, first: FileTable) -> None:
        self.first = first
        self.position: dict[tuple[str, str], int] = {}
        self.feature_facts: dict[str, dict[int, str]] = {}
        self.sample_facts: dict[str, dict[int, str]] = {}
        self.blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.samples: list[str] = []
        self.files: list[str] = []

    def add(self, table: FileTable) -> None:
        lineages = table.column_facts.get("lineage") or [""] * len(table.columns)
        known, start = len(self.position), len(self.samples)
        keys = zip(table.columns, lineages, strict=True)
        targets = np.array([self.position.setdefault(k, len(self.position)) for k in keys], int)
        new = np.flatnonzero(targets >= known)
        for heading, cells in table.column_facts.items():
            self.feature_facts.setdefault(heading, {}).update((targets[c], cells[c]) for c in new)
        for heading, cells in table.row_facts.items():
            self.sample_facts.setdefault(heading, {}).update(enumerate(cells, start))
        rows, columns = table.values.nonzero()
        if len(rows):
            self.blocks.append((table.values[rows, columns], rows + start, targets[columns]))
        self.samples += table.rows
        self.files += [table.name] * len(table.rows)
        if warnings := [n for n in table.notes if n.warning and n not in self.first.notes]:
            self.first = replace(self.first, notes=(*self.first.notes, *warnings))
        if table.units is not self.first.units:
            self.first = replace(self.first, units=None)

    def table(self, name: str) -> FileTable:
        shape = len(self.samples), len(self.position)
        values = sparse.csr_array(shape)
        if self.blocks:
            data, rows, columns = (np.concatenate(part) for part in zip(*self.blocks, strict=True))
            values = sparse.csr_array((data, (rows, columns)), shape=shape)
        samples, naming = self.samples, self.first.naming
        # Where all files give their sample one name, the file or its folder is named after it.
        if len(samples) > 1 and len(set(samples)) == 1:
            named = list(map(sample_of, self.files)), [Path(f).parent.name for f in self.files]
            if names := next(filter(all_distinct, named), None):
                samples, naming = names, "file"
        return replace(
            self.first,
            name=name,
            rows=samples,
            columns=[name for name, _ in self.position],
            values=dense_if_small(values),
            row_facts=_filled(self.sample_facts, shape[0]),
            naming=naming,
            companions=(),
            column_facts=_filled(self.feature_facts, shape[1]),
        )


def _filled(facts: dict[str, dict[int, str]], length: int) -> Facts:
    return {h: [cells.get(place, "") for place in range(length)] for h, cells in facts.items()}


def _is_wanted(file: InputFile, pattern: str) -> bool:
    path = Path(file.name.casefold())
    if pattern != "*":
        return fnmatch(path.name, pattern.casefold())
    return not (
        path.name.startswith(("readme", "licen"))
        or path.parent.name.endswith(("_humann_temp", "_humann2_temp"))
        or any(map(_NO_PROFILE.fullmatch, path.suffixes[-2:]))
    )


def _derived(files: Sequence[InputFile]) -> set[str]:
    """Emu writes thresholded, collapsed and combined tables beside its profiles."""
    if not any("_rel-abundance.tsv" in file.name for file in files):
        return set()
    return {file.name for file in files if _EMU_DERIVED.search(Path(file.name).name)}


def _require_one_kind(seen: dict[tuple[str, bool], str], table: FileTable) -> None:
    """HUMAnN writes a sample's gene families, pathways and coverage side by side."""
    kind = letters(table.corner)[:4], table.rows[0].endswith("_Coverage")
    seen.setdefault(kind, Path(table.name).name)
    if len(seen) > 1:
        raise InputError(
            f"{listing(seen.values())} are different kinds of HUMAnN table. Choose one kind, as "
            "with --files '*_pathabundance.tsv'."
        )


def read_folder(
    name: str,
    files: Sequence[InputFile],
    reading: Reading,
    orient: Callable[[FileTable], FileTable],
) -> list[FileTable]:
    """One table for each format and database among the files, with samples in rows."""
    piles: dict[tuple[str, str | None], _Pile] = {}
    unread: dict[str, InputError] = {}
    humann: dict[tuple[str, bool], str] = {}
    files = [file for file in files if _is_wanted(file, reading.files)]
    derived = _derived(files) if reading.files == "*" else set()
    for file in files:
        if file.name in derived:
            continue
        try:
            table = read_file(file, replace(reading, format=None))
            if isinstance(table, list):
                raise InputError(f"{file.name} is an archive inside {name}. Unpack it first.")
            if len(table.columns) == 1 and table.samples_in is None:
                table = replace(table, samples_in="columns")
            table = orient(table)
        except InputError as error:
            if _is_report(file):
                raise
            unread[file.name] = error
            continue
        if reading.format is None or table.format.startswith(reading.format):
            if table.format == "humann":
                _require_one_kind(humann, table)
            key = table.format, table.database
            if key not in piles:
                piles[key] = _Pile(table)
            piles[key].add(table)
    if any(kind != "table" for kind, _ in piles):  # plain tables beside profiles are summaries
        for file_name in dict.fromkeys(getattr(piles.pop(("table", None), None), "files", ())):
            unread[file_name] = InputError(f"{file_name} is in another format than the profiles.")
    elif unread:
        raise next(iter(unread.values()))
    if not piles:
        named = f" named {reading.files!r}" * (reading.files != "*")
        raise InputError(f"{name} holds no {reading.format or 'readable'} profile{named}.")
    tables = [pile.table(name) for pile in piles.values()]
    remedy = " Choose one kind of profile with --format, or by name, as with --files '*.kreport'."
    require_distinct([sample for table in tables for sample in table.rows], name, remedy)
    if derived:
        tables[0] = tables[0].noting(
            f"Emu's full profiles are read, and not {counted(len(derived), 'file')} made from "
            f"them, such as {Path(min(derived)).name!r}. Choose others with --files."
        )
    if unread:
        tables[0] = tables[0].noting(
            f"{counted(len(unread), 'file')} could not be read as a profile: "
            f"{listing((Path(file).name for file in unread), 5)}. {next(iter(unread.values()))}",
            warning=True,
        )
    return tables


def _is_report(file: InputFile) -> bool:
    """A damaged profile stops the run; a stray file does not."""
    try:
        if (report := open_report(file)) is not None:
            return report.kind != "list"
        text = open_delimited(file)
        return bool(text.probe) and layout_of(text.header) is not None
    except InputError:
        return False
