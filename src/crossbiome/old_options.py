"""Options that commands share. They are keywords in Python and ``--options`` in a shell.

The text under each option is its help on the command line.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict


class ReadOptions(TypedDict, total=False):
    """How to read a table and its metadata."""

    manifest: Path | str | None
    """A list of several tables and sample sheets to merge, in place of TABLE and METADATA."""
    taxonomy: Path | str | None
    """A file that gives each feature's lineage."""
    level: str | None
    """Taxonomic rank to analyse, such as genus or species."""
    exclude: list[str] | str | None
    """Taxa or features to set aside, with all beneath them, comma-separated. Host reads are set
    aside by default; 'none' keeps them."""
    synonyms: Path | str | None
    """Renamed taxa: a two-column file, or NCBI's taxdump as a folder, archive or names.dmp."""
    units: str | None
    """counts, fractions, percent, amounts, concentrations or unbounded. Recognised from the
    values and the features' names by default."""
    depth: str | float | None
    """Reads in each sample, as a metadata column or one number. Turns shares into counts."""
    orientation: str | None
    """Where the samples are: rows or columns. Worked out from the ids by default."""
    format: str | None
    """The table's format, such as metaphlan or lefse. Recognised from the content by default."""
    files: str | None
    """Which files of a folder or archive to read, such as '*_pathabundance.tsv'."""
    sheet: str | None
    """The workbook sheet, R object or assay, h5ad layer, mothur label or CoverM method that holds
    the table."""
    metadata_sheet: str | None
    """The workbook sheet that holds the metadata."""
    id_column: str | None
    """The column of sample ids. By default, the one whose values match the table."""
    metadata_columns: list[str] | str | None
    """Columns of the table that describe samples and are no features, comma-separated.
    Most are recognised from their headings and values; 'none' keeps those as features."""
    categorical: list[str] | str | None
    """Metadata columns that hold labels although they look like numbers, comma-separated."""
    numeric: list[str] | str | None
    """Metadata columns that hold numbers, comma-separated. Words in them count as missing."""
    missing: str | None
    """'zero' reads empty and NA cells of the table as 0. By default they are missing values among
    concentrations and unbounded values, and refused among abundances."""
    decimal: str | None
    """The decimal mark, 'point' or 'comma', where a number such as 1,234 could mean either."""


class SampleOptions(ReadOptions, total=False):
    """Which samples to use, and how they are grouped."""

    cohort: str | None
    """Metadata column that names each sample's study."""
    subject: str | None
    """Metadata column that names the person. A column such as subject_id is used by default;
    'none' uses no column. See also --duplicates."""
    duplicates: str | None
    """Which look-alike samples count as one subject: 'copies' (default), 'replicates' for close
    replicates too, or 'none'."""
    where: list[str] | str | None
    """Keep samples that meet a condition: 'age>=18', 'country=FRA,DEU'. Repeatable."""


class StudyOptions(SampleOptions, total=False):
    """What to predict or test."""

    outcome: str | None
    """Metadata column to predict or test."""
    case: list[str] | str | None
    """The outcome values that count as cases, comma-separated."""
    control: list[str] | str | None
    """The outcome values that count as controls. Other values are left out, and counted."""


class RunOptions(TypedDict, total=False):
    """How to run, and where the result goes."""

    seed: int
    """Seed of all randomness (default 0)."""
    threads: int | None
    """Threads to use (default: all cores). The result does not depend on it."""
    force: bool
    """Replace an earlier result at --out."""


class SharedOptions(SampleOptions, RunOptions, total=False):
    """Everything that a command without an outcome shares."""


class AnalysisOptions(StudyOptions, RunOptions, total=False):
    """Everything that a command with an outcome shares."""


def pick(options: Mapping[str, Any], group: type) -> dict[str, Any]:
    """The entries of ``options`` that belong to one group."""
    return {name: value for name, value in options.items() if name in group.__annotations__}


def split_list(value: Any) -> list[str]:
    """``'a,b'``, ``['a,b']`` and ``['a', 'b']`` all give ``['a', 'b']``; ``None`` gives none."""
    if value is None:
        return []
    items = value if isinstance(value, list | tuple | set) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]
