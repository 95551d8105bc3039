"""What every reader returns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from crossbiome.data.journal import Note, noted
from crossbiome.data.units import Matrix, Units
from crossbiome.errors import InputError
from crossbiome.io.files import InputFile

Facts = dict[str, list[str]]
"""Text by heading, with one cell for each row or each column."""
TextColumn = tuple[str, list[str]]
"""A heading and its cells."""


class NotATable(InputError):
    """The file holds text about samples or features, and no measurements."""


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's numbers and the text around them, laid out as in the file.

    Attributes
    ----------
    values
        NaN where a cell is missing.
    corner
        The heading of the row names.
    samples_in
        ``rows`` or ``columns``, where the format settles it.
    naming
        Where sample ids come from: the ``table``, the ``file`` name, or their ``position``.
    stacked
        Whether the format is known to repeat each rank's reads in the ranks above.
    companions
        A workbook's other sheets, which may hold the metadata and taxonomy.
    tree
        The features' phylogeny as Newick text.
    limits
        How many cells spelt each detection limit, such as ``<LOD``.
    gaps, dropped
        For the record: how cells without a number were read, and the headings that were dropped.
    """

    name: str
    format: str
    values: Matrix
    rows: list[str]
    columns: list[str]
    row_facts: Facts = field(default_factory=dict)
    column_facts: Facts = field(default_factory=dict)
    corner: str = ""
    samples_in: str | None = None
    naming: str = "table"
    units: Units | None = None
    database: str | None = None
    stacked: bool = False
    notes: tuple[Note, ...] = ()
    companions: tuple[InputFile, ...] = ()
    tree: str | None = None
    limits: Mapping[str, int] = field(default_factory=dict)
    gaps: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    @property
    def is_free_form(self) -> bool:
        """Whether a person may have laid it out, as opposed to a profiler."""
        return self.format in ("table", "xlsx", "rds", "parquet", "DataFrame")

    @property
    def is_profile(self) -> bool:
        """Whether its format is one for abundances, as opposed to one that holds anything."""
        general = ("h5ad", "AnnData", "SummarizedExperiment", "long")
        return not (self.is_free_form or self.format in general)

    @property
    def text_columns(self) -> Facts:
        """The row names, under their heading, and the text beside them."""
        return {self.corner: self.rows} | self.row_facts

    def transposed(self) -> FileTable:
        values = self.values.T
        return replace(
            self,
            values=sparse.csr_array(values) if sparse.issparse(values) else values,
            rows=self.columns,
            columns=self.rows,
            row_facts=self.column_facts,
            column_facts=self.row_facts,
        )

    def take_columns(self, keep: np.ndarray) -> FileTable:
        """The columns of a mask."""
        if keep.all():
            return self
        positions = np.flatnonzero(keep)
        return replace(
            self,
            values=self.values[:, positions],
            columns=[self.columns[position] for position in positions],
            column_facts={h: [c[p] for p in positions] for h, c in self.column_facts.items()},
        )

    def take_rows(self, keep: np.ndarray) -> FileTable:
        return self if keep.all() else self.transposed().take_columns(keep).transposed()

    def noting(self, text: str, *, warning: bool = False) -> FileTable:
        return replace(self, notes=(*self.notes, noted(text, warning=warning)))


def distinct_headings(headings: Sequence[str]) -> list[str]:
    """Repeated headings are all numbered, so that asking for one cannot get the wrong column."""
    places: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        places.setdefault(heading, []).append(position)
    return [
        heading if len(places[heading]) == 1 else f"{heading} (column {position + 1})".strip()
        for position, heading in enumerate(headings)
    ]


def as_facts(columns: Sequence[TextColumn]) -> Facts:
    headings = distinct_headings([heading for heading, _ in columns])
    return {heading: cells for heading, (_, cells) in zip(headings, columns, strict=True)}


def as_rows(columns: Iterable[TextColumn]) -> list[tuple[str, ...]]:
    """The header, and then each row."""
    return list(zip(*([heading, *cells] for heading, cells in columns), strict=True))


def all_distinct(cells: Collection[str]) -> bool:
    return len(set(cells)) == len(cells)
