"""The steps from one table, its sample sheet and its taxonomy to a Dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.exclusion import Exclusion
from crossbiome.data.journal import ReadAs, record_reading
from crossbiome.data.levels import STRATIFIED, at_level, check_level, levels_of
from crossbiome.data.merging import merge_cohorts
from crossbiome.data.scales import with_depth, with_units
from crossbiome.data.synonyms import synonym_keys, with_synonyms
from crossbiome.data.taxonomy import completed
from crossbiome.data.units import Units
from crossbiome.errors import choose, counted, listing
from crossbiome.io.containers.formats import read_file, read_object
from crossbiome.io.files import InputFile, user_path
from crossbiome.io.headings import is_feature, names_samples
from crossbiome.io.inputs import Inputs, is_path
from crossbiome.io.numbers import MARKS
from crossbiome.io.sheets.sample_sheets import join_sheets, may_be_metadata
from crossbiome.io.sheets.sheet import Sheet, find_ids, read_sheets, readable_sheets
from crossbiome.io.sheets.synonyms import read_synonyms
from crossbiome.io.tables.annotations import look_up, no_taxonomy
from crossbiome.io.tables.assemble import assemble, is_stratum, require_features, with_ids
from crossbiome.io.tables.dialects import Reading
from crossbiome.io.tables.folders import read_folder
from crossbiome.io.tables.orientation import check_orientation, orient
from crossbiome.io.tables.set_aside import set_aside
from crossbiome.io.tables.table import Table
from crossbiome.options.studies import ReadOptions


def _level_of_model(like: pd.DataFrame | None) -> str | None:
    if like is None:
        return None
    if any(is_stratum(str(name)) for name in like.index):
        return STRATIFIED
    ranks = set(completed(like)["rank"]) - {""}
    return ranks.pop() if len(ranks) == 1 else None


def _how_read(dataset: Dataset, name: str) -> ReadAs:
    facts = dataset.provenance
    units = "unbounded values" if dataset.units is Units.UNBOUNDED else dataset.units
    text = f"{units} of {counted(len(dataset.features), 'feature')}"
    text += f" at {facts['level']} level" if facts.get("level") else ""
    text += f" in {counted(len(dataset.samples), 'sample')}"
    if facts.get("format") and facts.get("orientation"):
        text += f" (format {facts['format']}, {facts['orientation']})"
    aside = [*facts.get("unclassified_rows", ()), *facts.get("dropped", ())]
    text += f"; set aside: {listing(aside, 5)}" if aside else ""
    return ReadAs("table", name, text, "; ".join(facts.get("gaps", ())))


class TableLoader:
    """The reading of one table and its metadata."""

    def __init__(
        self,
        options: ReadOptions,
        like: pd.DataFrame | None,
        inputs: Inputs,
        exclusion: Exclusion,
        preferred: str | None = None,
    ) -> None:
        self.options, self.like, self.inputs = options, like, inputs
        self.exclusion = exclusion
        self.preferred = preferred or _level_of_model(like)
        self.level = check_level(level) if (level := options.level) else None
        self.units = Units(options.units) if options.units else None
        self.missing_is_zero = options.missing == "zero"
        self.orientation = (side := options.orientation) and check_orientation(side)
        self.id_column = options.id_column
        named = list(options.metadata_columns)
        # Only in --metadata-columns does "none" switch the guessing off.
        others = (str(name) for name in (options.depth, self.id_column) if name)
        named += [name for name in others if name.casefold() != "none"]
        self.reading = Reading(
            options.format,
            options.sheet,
            MARKS.get(options.decimal or ""),
            {name.casefold() for name in named},
            options.files or "*",
        )
        self.sheets: list[Sheet] = []

    def run(self, source: Any, metadata: Any) -> Dataset:
        if isinstance(source, Dataset):
            dataset, name, naming = self._adjust(source), "the table", "table"
            self._read_metadata(metadata, "")
        else:
            dataset, name, naming = self._read(source, metadata)
        if dataset.finest is not None:  # the tree's tips were added up to a coarser level
            dataset = replace(dataset, tree=None)
        if self.sheets:
            dataset = join_sheets(
                dataset, name, naming, self.sheets, self.id_column, self.reading.mark
            )
        if self.options.synonyms is not None:
            wanted = {key for keys in synonym_keys(dataset) for key in keys if key}
            groups = read_synonyms(self.options.synonyms, wanted, self.inputs)
            dataset = with_synonyms(dataset, groups)
        if (depth := self.options.depth) is not None:
            dataset = with_depth(dataset, depth)
        record_reading(_how_read(dataset, name))
        return dataset

    def _adjust(self, dataset: Dataset) -> Dataset:
        if self.units is not None:
            dataset = with_units(dataset, self.units, None, "the table")
        dataset = self.exclusion.apply(dataset, "the table")
        offered = self.preferred is not None and self.preferred in levels_of(dataset)
        level = self.level or (self.preferred if offered else None)
        return dataset if level is None else at_level(dataset, level)

    def _read_metadata(self, metadata: Any, table_name: str) -> None:
        if metadata is not None:
            self.sheets = read_sheets(
                self.inputs.open(metadata), "the metadata", self.options.metadata_sheet,
                table_name,
            )  # fmt: skip

    def _read(self, source: Any, metadata: Any) -> tuple[Dataset, str, str]:
        """The table as a Dataset, its name, and where its sample ids come from."""
        found: Table | list[InputFile]
        if not is_path(source):
            found = read_object(source, self.reading)
        elif os.path.isdir(user_path(source)):  # noqa: PTH112, as Path's raises on a long name
            others = [metadata, self.options.taxonomy, self.options.synonyms, self.options.manifest]
            found = self.inputs.open_folder(user_path(source), others)
        else:
            file = self.inputs.open(source)
            found = read_file(file, self.reading, partial(self._known_ids, metadata))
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
                exclusion=self.exclusion,
            )
            for table in tables
        }  # fmt: skip
        return merge_cohorts(parts), tables[0].name, tables[0].naming

    def _known_ids(self, metadata: Any, name: str, ids: Sequence[str]) -> int:
        """How many ids of the sheet ``name`` the metadata has, which chooses among several."""
        if not self.sheets:
            self._read_metadata(metadata, "")
        others = (sheet for sheet in self.sheets if sheet.name != name)
        return max((find_ids(sheet, ids[:20_000], None)[1] for sheet in others), default=0)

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
            self.sheets = [sheet for sheet in companions if may_be_metadata(sheet, table)]
            if (wanted := self.options.metadata_sheet) is not None:
                names = {s.name.rpartition(" [")[2].removesuffix("]"): s for s in companions}
                self.sheets = [names[choose(wanted, names, "--metadata-sheet")]]
        table = orient(table, self.orientation, self._count_ids if self.sheets else None, self.like)
        table = with_ids(table, self._id_heading(table), self.reading.named)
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
        given = self.options.taxonomy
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
