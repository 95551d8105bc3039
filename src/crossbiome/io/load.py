"""From files, or objects in memory, to a Dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.errors import InputError, check_options, choose, counted
from crossbiome.data.levels import STRATIFIED, at_level, check_level, levels_of
from crossbiome.data.merging import merge_cohorts, synonym_keys, with_synonyms
from crossbiome.data.sample_ids import join_metadata, no_overlap
from crossbiome.data.scales import with_depth, with_units
from crossbiome.data.taxonomy import completed, describe_features, text_of
from crossbiome.data.units import Units
from crossbiome.io.annotations import look_up, no_taxonomy, read_synonyms, taxonomy_facts
from crossbiome.io.assemble import assemble, is_stratum, require_features, set_aside, with_ids
from crossbiome.io.files import InputFile
from crossbiome.io.folders import read_folder
from crossbiome.io.formats import FORMATS, Reading, read_file, read_object
from crossbiome.io.headings import is_feature, names_samples
from crossbiome.io.inputs import Inputs, is_path
from crossbiome.io.manifest import merge_entries, read_manifest
from crossbiome.io.numbers import MARKS
from crossbiome.io.orientation import check_orientation, orient
from crossbiome.io.plain import holds_text
from crossbiome.io.sheets import Sheet, find_ids, metadata_frame, read_sheets, readable_sheets
from crossbiome.io.table import NotATable, Table
from crossbiome.options import ReadOptions, split_list

Source = Any
"""A path to a file or folder, a DataFrame, an AnnData, a biom table or a Dataset."""


def load_dataset(
    table: Source = None,
    metadata: Source = None,
    *,
    like: pd.DataFrame | None = None,
    uses: Sequence[str] = (),
    **options: Unpack[ReadOptions],
) -> Dataset:
    """Read a feature table and its sample sheet, and join them by sample id.

    Parameters
    ----------
    table
        A file in any supported format, a folder of profiles, a DataFrame, an AnnData, a biom table
        or a Dataset. Left out when ``manifest`` lists the tables.
    metadata
        The sample sheet, as a file or DataFrame. Left out when the table holds those columns.
    like
        The taxonomy frame of a stored model. Its feature names settle the orientation, and the
        table is read at its level if the table offers that level and ``level`` is not given.
    uses
        Metadata columns that the caller will ask for, such as the outcome. If the table holds
        them they are never features, even if they are numbers.
    **options
        See `ReadOptions`.
    """
    check_options(options, ReadOptions)
    given = cast(ReadOptions, {name: v for name, v in options.items() if v is not None})
    inputs = Inputs()
    if "manifest" not in given:
        if table is None:
            raise InputError("Give a feature table, or a list of several with --manifest.")
        dataset = _Load(given, like, uses, inputs).run(table, metadata)
    elif table is not None or metadata is not None:
        raise InputError("Give either --manifest, or a table and its metadata, but not both.")
    else:
        dataset = _load_manifest(given, like, uses, inputs)
    return dataset.recording(inputs=dataset.provenance.get("inputs", {}) | inputs.digests)


def load_any(table: Source = None, metadata: Source = None, **options: Any) -> Dataset:
    """`load_dataset`, but a lone sample sheet or taxonomy file is described instead of refused.

    The first gives a Dataset without features, and the second one without samples.
    """
    try:
        return load_dataset(table, metadata, **options)
    except NotATable:
        if metadata is not None or not is_path(table) or Path(table).is_dir():
            raise
    inputs = Inputs()
    sheet = read_sheets(inputs.open(table), "the metadata")[0]
    listed = taxonomy_facts(sheet)
    if listed is not None and "lineage" in listed[1]:
        kind, samples = "taxonomy", pd.DataFrame(index=pd.Index([], dtype=object))
        taxonomy = describe_features(listed[0], listed[1]["lineage"])
    else:
        heading, _ = find_ids(sheet, [], options.get("id_column"))
        kind, samples, taxonomy = "metadata", _indexed(sheet, heading, None), describe_features([])
    provenance = dict.fromkeys(("orientation", "level", "database"))
    return Dataset(
        np.zeros((len(samples), len(taxonomy))), samples, taxonomy, Units.UNBOUNDED,
        provenance={"format": kind, **provenance, "inputs": inputs.digests},
    )  # fmt: skip


def _load_manifest(
    options: ReadOptions, like: pd.DataFrame | None, uses: Sequence[str], inputs: Inputs
) -> Dataset:
    source: Source = options["manifest"]
    sheet = read_sheets(inputs.open(source), "the manifest")[0]
    entries = read_manifest(sheet, Path(source).parent if is_path(source) else Path())
    blocks = len({entry.block for entry in entries}) > 1
    datasets, lacking = [], []
    read: dict[str, Dataset] = {}  # one table may be listed for every cohort
    for entry in entries:
        own = cast(ReadOptions, {**options, **entry.options})
        # One --level for several kinds of feature means those that have it.
        level = own.pop("level", None) if blocks and "level" not in entry.options else None
        block_like = like
        if like is not None and entry.block in text_of(like, "block"):
            block_like = like[like["block"] == entry.block].drop(columns="block")
        load = _Load(own, block_like, uses, inputs, level and check_level(level))
        if (key := repr(replace(entry, cohort=""))) not in read:
            read[key] = load.run(entry.table, entry.metadata)
        datasets.append(read[key])
        lacking.append(bool(level) and load.preferred not in levels_of(datasets[-1]))
    if all(lacking):
        at_level(datasets[0], str(options["level"]))  # says why the level is not there
    return merge_entries(entries, datasets)


def _level_of_model(like: pd.DataFrame | None) -> str | None:
    if like is None:
        return None
    if any(is_stratum(str(name)) for name in like.index):
        return STRATIFIED
    ranks = set(completed(like)["rank"]) - {""}
    return ranks.pop() if len(ranks) == 1 else None


def _indexed(sheet: Sheet, heading: str, mark: str | None) -> pd.DataFrame:
    facts = {h: cells for h, cells in sheet.columns.items() if h and h != heading}
    return metadata_frame(sheet.name, sheet.columns[heading], heading, facts, mark)


def _text_columns(sheet: Sheet) -> int:
    return sum(holds_text(cells[:50]) for cells in sheet.columns.values())


def _may_be_metadata(sheet: Sheet, table: Table) -> bool:
    """Whether another sheet of the table's workbook is neither its taxonomy nor a like table."""
    same = len(set(table.columns).intersection(sheet.columns))
    return 2 * same <= len(table.columns) and (
        any(map(names_samples, sheet.columns)) or taxonomy_facts(sheet) is None
    )


class _Load:
    """The reading of one table and its metadata."""

    def __init__(
        self, options: ReadOptions, like: pd.DataFrame | None, uses: Sequence[str],
        inputs: Inputs, preferred: str | None = None,
    ) -> None:  # fmt: skip
        def checked(name: str, known: Any) -> Any:
            value = options.get(name)
            return None if value is None else choose(str(value), known, f"--{name}")

        self.options, self.like, self.inputs = options, like, inputs
        self.preferred = preferred or _level_of_model(like)
        self.level = check_level(level) if (level := options.get("level")) else None
        self.units = (units := checked("units", list(Units))) and Units(units)
        self.missing_is_zero = checked("missing", ["zero"]) is not None
        self.orientation = (side := options.get("orientation")) and check_orientation(side)
        self.id_column = options.get("id_column")
        named = [*split_list(options.get("metadata_columns")), options.get("depth"), self.id_column]
        self.reading = Reading(
            checked("format", FORMATS),
            None if options.get("sheet") is None else str(options["sheet"]),
            MARKS.get(checked("decimal", MARKS)),
            {str(name).casefold() for name in (*named, *uses) if name},
            options.get("files") or "*",
        )
        self.sheets: list[Sheet] = []

    def run(self, source: Source, metadata: Source) -> Dataset:
        if isinstance(source, Dataset):
            dataset, name, naming = self._adjust(source), "the table", "table"
            self._read_metadata(metadata, "")
        else:
            dataset, name, naming = self._read(source, metadata)
        if self.sheets:
            dataset = self._join(dataset, name, naming)
        if "synonyms" in self.options:
            wanted = {key for keys in synonym_keys(dataset) for key in keys if key}
            groups = read_synonyms(self.inputs.open(self.options["synonyms"]), wanted)
            dataset = with_synonyms(dataset, groups)
        depth = self.options.get("depth")
        return dataset if depth is None else with_depth(dataset, depth)

    def _adjust(self, dataset: Dataset) -> Dataset:
        if self.units is not None:
            dataset = with_units(dataset, self.units, None, "the table")
        offered = self.preferred is not None and self.preferred in levels_of(dataset)
        level = self.level or (self.preferred if offered else None)
        return dataset if level is None else at_level(dataset, level)

    def _read_metadata(self, metadata: Source, table_name: str) -> None:
        if metadata is not None:
            self.sheets = read_sheets(
                self.inputs.open(metadata), "the metadata", self.options.get("metadata_sheet"),
                table_name,
            )  # fmt: skip

    def _read(self, source: Source, metadata: Source) -> tuple[Dataset, str, str]:
        """The table as a Dataset, its name, and where its sample ids come from."""
        found: Table | list[InputFile]
        if not is_path(source):
            found = read_object(source, self.reading)
        elif Path(source).expanduser().is_dir():
            others = [metadata, *map(self.options.get, ("taxonomy", "synonyms", "manifest"))]
            found = self.inputs.open_folder(Path(source).expanduser(), others)
        else:
            found = read_file(self.inputs.open(source), self.reading)
        self._read_metadata(metadata, found.name if isinstance(found, Table) else "")
        if isinstance(found, Table):
            tables = [self._prepare(found)]
        else:
            tables = read_folder(str(source), found, self.reading, self._orient_profile)
            tables = [self._annotate(set_aside(t, self.reading.named), []) for t in tables]
        parts = {
            f"{table.format} {table.database or ''}".strip(): assemble(
                table, level=self.level, preferred=self.preferred, units=self.units,
                missing_is_zero=self.missing_is_zero, mark=self.reading.mark,
            )
            for table in tables
        }  # fmt: skip
        return merge_cohorts(parts), tables[0].name, tables[0].naming

    def _count_ids(self, ids: Sequence[str], anywhere: bool = True) -> int:
        wanted = self.id_column if len(self.sheets) == 1 else None
        return max(
            find_ids(sheet, ids[:20_000], wanted, anywhere=anywhere)[1] for sheet in self.sheets
        )

    def _orient_profile(self, table: Table) -> Table:
        counter = self._count_ids if self.sheets else None
        return orient(table, table.samples_in or self.orientation, counter, self.like)

    def _prepare(self, table: Table) -> Table:
        companions = readable_sheets(table.companions) if table.companions else []
        inside = not self.sheets
        if inside:
            self.sheets = [sheet for sheet in companions if _may_be_metadata(sheet, table)]
            if (wanted := self.options.get("metadata_sheet")) is not None:
                names = {s.name.rpartition(" [")[2].removesuffix("]"): s for s in companions}
                self.sheets = [names[choose(wanted, names, "--metadata-sheet")]]
        table = orient(table, self.orientation, self._count_ids if self.sheets else None, self.like)
        table = with_ids(table, self._id_heading(table))
        if inside and self.sheets and not self._count_ids(table.rows):
            self.sheets = []
        # A column that the sample sheet has too is metadata, wherever else it stands.
        headings = {h.casefold() for s in self.sheets for h in s.columns if not is_feature(h)}
        both = headings.intersection(map(str.casefold, table.columns))
        table = set_aside(
            table, {*self.reading.named, *(both if 2 * len(both) < len(table.columns) else ())}
        )
        if self.reading.format is None:
            require_features(table)
        return self._annotate(table, companions)

    def _id_heading(self, table: Table) -> str | None:
        """The column of the table that holds sample ids, if the user or the metadata shows it."""
        own = Sheet(table.name, {table.corner: table.rows} | table.row_facts)
        if not self.sheets:
            return self.id_column and own.heading(self.id_column, "--id-column")
        counts = {heading: self._count_ids(cells) for heading, cells in own.columns.items()}
        named = sorted(counts, key=lambda heading: not names_samples(heading))
        return max(named, key=counts.__getitem__) if any(counts.values()) else None

    def _annotate(self, table: Table, companions: list[Sheet]) -> Table:
        """Add the lineages of --taxonomy, or of another sheet of the workbook."""
        given = self.options.get("taxonomy")
        sheets = companions
        if given is not None:
            sheets = read_sheets(self.inputs.open(given), "the taxonomy", skip=table.name)
        facts, count = look_up(sheets, table.columns)
        if given is not None and not count:
            raise no_taxonomy(sheets[0], table.columns)
        if 0 < count < len(table.columns):
            lacking = counted(len(table.columns) - count, "feature")
            table = table.noting(f"The taxonomy lacks {lacking} of {table.name}.", warning=True)
        own = {h: cells for h, cells in table.column_facts.items() if h not in facts}
        return replace(table, column_facts=facts | own)

    def _join(self, dataset: Dataset, name: str, naming: str) -> Dataset:
        if naming == "position":
            raise InputError(
                f"{name} has no sample ids, so it cannot be joined with {self.sheets[0].name}. "
                "Add the ids, or put the metadata in the table."
            )
        ids, from_files = dataset.samples.tolist(), naming == "file"
        wanted = self.id_column if len(self.sheets) == 1 else None
        found = [(s, *find_ids(s, ids, wanted, from_files=from_files)) for s in self.sheets]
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
        frame = _indexed(sheet, heading, self.reading.mark)
        if set(dataset.features) <= set(frame.columns):  # the table was given as its own metadata
            frame = frame.drop(columns=dataset.features)
        return join_metadata(dataset, frame, (name, sheet.name), from_files=from_files)
