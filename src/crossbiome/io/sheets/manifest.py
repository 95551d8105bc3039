"""A manifest: the list of tables to merge, and how their samples are kept apart."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossbiome.data.columns import fold, labels
from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import noted
from crossbiome.data.merging import merge_blocks, merge_cohorts
from crossbiome.data.sample_ids import bare_id
from crossbiome.errors import InputError, counted, listing, suggestion
from crossbiome.io.files import InputFiles, is_path, locate, user_path
from crossbiome.io.sheets.sheet import Sheet, read_sheets
from crossbiome.options.studies import ReadOptions

COHORT = "cohort"
_PATHS = ("table", "metadata", "taxonomy", "synonyms")
_ALIASES = {"study": COHORT, "meta": "metadata"}
_FOR_ALL_TABLES = ("manifest", "exclude", "categorical", "numeric")
_REMARKS = re.compile(
    r"(note|comment|remark|description|reference|citation)s?|doi|pmid|url|study|unnamed:_\d+|"
)


@dataclass(frozen=True)
class Entry:
    """A row of a manifest. ``options`` are those that it sets for its own table."""

    cohort: str
    block: str
    table: Path
    metadata: Path | None
    options: dict[str, Any]


def read_manifest(source: Any, inputs: InputFiles) -> list[Entry]:
    """Paths are relative to the manifest's folder or, failing that, the working directory."""
    sheet = read_sheets(inputs.open(source), "the manifest")[0]
    folder = user_path(source).parent if is_path(source) else Path()
    sheet.heading("table", "--manifest")
    columns = _columns(sheet)
    first = next(cells for heading, cells in sheet.columns.items() if heading)
    entries = []
    for number, cells in enumerate(zip(*columns.values(), strict=True), 1):
        if first[number - 1].startswith("#"):
            noted(f"{sheet.name}: the row {first[number - 1]!r} is a comment, and is skipped.")
            continue
        row: dict[str, Any] = {h: cell for h, cell in zip(columns, cells, strict=True) if cell}
        if "table" not in row:
            raise InputError(f"{sheet.name}, row {number} names no table.")
        row |= {heading: locate(row[heading], folder) for heading in _PATHS if heading in row}
        options = {h: v for h, v in row.items() if h in ReadOptions().values()}
        cohort, block = row.get(COHORT, ""), row.get("block", "")
        entries.append(Entry(cohort, block, row["table"], row.get("metadata"), options))
    if not entries:
        raise InputError(f"{sheet.name} lists no table.")
    return _named(entries, sheet.name)


def _columns(sheet: Sheet) -> dict[str, list[str]]:
    """The columns that say something. A misspelt heading would silently drop its option."""
    options = [name for name in ReadOptions().values() if name not in _FOR_ALL_TABLES]
    known = [COHORT, "block", "table", "metadata", *options]
    names = {h: re.sub(r"[- ]", "_", fold(h).lstrip("#- ")) for h in sheet.columns}
    columns = {}
    for position, (heading, name) in enumerate(names.items()):
        if name in _ALIASES and _ALIASES[name] not in names.values():
            name = _ALIASES[name]
        if heading.startswith("#") and (position or name not in known):
            continue
        if name in known:
            columns[name] = sheet.columns[heading]
        elif any(sheet.columns[heading]) and not _REMARKS.fullmatch(name):
            raise InputError(
                f"{sheet.name} has the unknown column {heading!r}.{suggestion(name, known)} A "
                f"manifest may have {listing(known, 40)}. Begin the heading of any other with #."
            )
    return columns


def listed_files(source: Any) -> list[Path]:
    """The files and folders that a manifest names. A pipe is left unread for the real reading."""
    if source is None or (is_path(source) and not user_path(source).is_file()):
        return []
    rows = (vars(entry) | entry.options for entry in read_manifest(source, InputFiles()))
    return [row[heading] for row in rows for heading in _PATHS if row.get(heading)]


def _named(entries: list[Entry], name: str) -> list[Entry]:
    """Several tables of one block that name no cohort are each named after their file."""
    blocks = labels(pd.Series([entry.block for entry in entries])).tolist()
    cohorts = labels(pd.Series([entry.cohort for entry in entries])).tolist()
    if "" in blocks and any(blocks):
        raise InputError(f"{name}, row {blocks.index('') + 1} names no block, but others do.")
    stems = [bare_id(entry.table.name) for entry in entries]
    if len(set(stems)) < len(stems):
        stems = [entry.table.parent.name for entry in entries]
    entries = [
        replace(entry, block=block, cohort=cohort or (stem if blocks.count(block) > 1 else ""))
        for entry, block, cohort, stem in zip(entries, blocks, cohorts, stems, strict=True)
    ]
    repeated = [key for key, n in Counter((e.cohort, e.block) for e in entries).items() if n > 1]
    if repeated:
        raise InputError(
            f"{name} lists cohort {repeated[0][0]!r} twice. Give each table its own cohort or, for "
            "different kinds of feature on the same samples, its own block."
        )
    return entries


def merge_entries(entries: list[Entry], datasets: list[Dataset]) -> Dataset:
    datasets = [_samples_of(entry, entries, datasets) for entry in entries]
    pairs = zip(entries, datasets, strict=True)
    memberships = {(sample, e.cohort) for e, d in pairs if e.cohort for sample in d.samples}
    owners = Counter(sample for sample, _ in memberships)
    shared = {sample for sample, count in owners.items() if count > 1}
    blocks: dict[str, dict[str, Dataset]] = {}
    for entry, dataset in zip(entries, datasets, strict=True):
        if owners:
            dataset = _in_cohort(dataset, entry.cohort, shared)
        blocks.setdefault(entry.block, {})[entry.cohort] = dataset
    merged = merge_blocks(
        {name: merge_cohorts(parts, must_share=len(blocks) == 1) for name, parts in blocks.items()}
    )
    # Cohorts may share one sheet or table, in which each finds the others' samples unmatched.
    present = set(merged.samples) | shared
    merged = replace(
        merged, left_out={s: r for s, r in merged.left_out.items() if s not in present}
    )
    if shared:
        merged = merged.noting(
            f"{counted(len(shared), 'sample id')} ({listing(sorted(shared), 3)}) occur in several "
            "cohorts, and are now written cohort:id."
        )
    return merged.recording(cohort_column=COHORT) if COHORT in merged.metadata else merged


def _samples_of(entry: Entry, entries: list[Entry], datasets: list[Dataset]) -> Dataset:
    """An entry's samples, where one table is listed for several cohorts."""
    pairs = list(zip(entries, datasets, strict=True))
    dataset = datasets[entries.index(entry)]
    twins = [
        e.cohort
        for e, d in pairs
        if (e.block, e.table, e.options) == (entry.block, entry.table, entry.options)
        and d.samples.isin(dataset.samples).any()
    ]
    if len(twins) == 1:
        return dataset
    reason = "is in no cohort of the manifest"
    for _, cells in dataset.metadata.items():
        if set(map(fold, twins)) <= set(map(fold, cells.unique())):
            return dataset.without((cells.map(fold) != fold(entry.cohort)).to_numpy(), reason)
    for other, block in pairs:
        listed_once = sum(e.table == other.table for e in entries) == 1
        if other.cohort == entry.cohort and listed_once:
            return dataset.without(~dataset.samples.isin(block.samples), reason)
    raise InputError(
        f"The manifest lists {entry.table} for the cohorts {listing(twins)}, but nothing says "
        "which samples are whose. Give each cohort its own sample sheet, or a sheet with a column "
        "of these names."
    )


def _in_cohort(dataset: Dataset, cohort: str, shared: set[str]) -> Dataset:
    """A table of all cohorts names none; another block tells its samples' cohorts."""
    metadata = dataset.metadata.rename(
        index=lambda sample: f"{cohort}:{sample}" if cohort and sample in shared else sample,
        columns=lambda name: "cohort_in_metadata" if fold(name) == COHORT else name,
    )
    cells = pd.Series(cohort or None, index=metadata.index, dtype=object)
    return replace(dataset, metadata=metadata.assign(**{COHORT: cells}))
