"""Each set of bins: its table, and the folder of its sequences and sources."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossbiome.data.bins import SET_ID, SHAPED
from crossbiome.data.columns import fold
from crossbiome.data.journal import Note
from crossbiome.errors import counted
from crossbiome.io.output.tidy import read_tidy, write_tidy
from crossbiome.reads.checks import Run
from crossbiome.reads.sheet import Sample
from crossbiome.reads.tables import OUTSIDE, Collector

_SOURCES = "sources.tsv"
_SOURCE_COLUMNS = ["sample_id", "cohort"]


@dataclass(frozen=True, eq=False)
class Bins:
    """``name`` is that of the table and the folder. ``sources`` are the samples assembled."""

    name: str
    held_out: list[str]
    sources: pd.DataFrame
    sizes: pd.DataFrame
    counts: pd.DataFrame
    fasta: Path

    def shaped_by(self, samples: list[Sample]) -> pd.Series:
        """Which samples are among the sources. Named cohorts may each use an id of their own."""
        cohorts = dict(zip(self.sources["sample_id"], self.sources["cohort"], strict=True))
        return pd.Series([
            s.name in cohorts and len({fold(s.cohort), fold(cohorts[s.name])} - {""}) < 2
            for s in samples
        ])  # fmt: skip

    def table(self, samples: list[Sample]) -> pd.DataFrame:
        """The counts, with the column that keeps models from being tested on the sources."""
        (own,) = SET_ID.findall(self.sizes["bin"][0])
        table = self.counts.rename(columns={OUTSIDE: f"outside_{own}"}).reset_index()
        table.insert(1, SHAPED + own, self.shaped_by(samples).map({True: "yes", False: "no"}))
        return table


def collect_bins(collector: Collector) -> list[Bins]:
    found: list[Bins] = []
    for catalogue in collector.plan.catalogues:
        held = re.sub(r"[^A-Za-z0-9]+", "_", " ".join(catalogue.held_out)).strip("_")[:60]
        name = f"novel_without_{held or len(found) + 1}" if catalogue.held_out else "novel"
        while name.casefold() in (other.name.casefold() for other in found):
            name += "_"
        rows = [(sample.name, sample.cohort) for sample in catalogue.sources]
        sources = pd.DataFrame(rows, columns=_SOURCE_COLUMNS, dtype=object)
        if saved := collector.run.databases.get("bins"):
            earlier = saved.files["bins.fna"].with_name(_SOURCES)
            sources = read_tidy(earlier, _SOURCE_COLUMNS) if earlier.exists() else sources
        sizes = collector.bin_sizes(catalogue)
        counts = collector.novel(catalogue, sizes["bin"].tolist())
        fasta = collector.work / catalogue.bins.folder / "bins.fna"
        found.append(Bins(name, catalogue.held_out, sources, sizes, counts, fasta))
    return found


def bin_tables(found: list[Bins], run: Run) -> dict[str, pd.DataFrame]:
    """Each set's counts, and for all sets ``novel_manifest``, ``bins`` and ``bin_sources``."""
    tables = {own.name: own.table(run.sheet.samples) for own in found if len(own.sizes)}
    if tables:
        blocks = {name if len(tables) > 1 else "novel": name for name in tables}
        tables["novel_manifest"] = manifest({"known": str(run.classifier)} | blocks)
    if found:
        sizes = [
            own.sizes.assign(reads=own.counts.drop(columns=OUTSIDE).sum().to_numpy())
            for own in found
        ]
        for name, parts in (("bins", sizes), ("bin_sources", [own.sources for own in found])):
            stacked = pd.concat(parts, keys=[own.name for own in found], names=["table"])
            tables[name] = stacked.reset_index(level=0).reset_index(drop=True)
    return tables


def bin_notes(found: list[Bins], run: Run, least_bin: int) -> list[Note]:
    notes = []
    for own in found:
        seen = own.shaped_by(run.sheet.samples).sum()
        if own.sizes.empty:
            text = (
                f"The unclassified reads formed no bin of {least_bin:,} bases, so there is no "
                f"table {own.name}. They may be too few; see also --min-bin."
            )
        elif own.held_out:
            continue
        elif seen:
            text = (
                f"The bins were assembled from {counted(seen, 'sample')} of this sheet. A score "
                "measured on those samples is not free of them, so use novel.tsv to train, and "
                "test on other cohorts: profile those with --bins, or use --cohort and --hold-out."
            )
        elif own.sources.empty:
            text = f"No {_SOURCES} lies beside --bins, so it is unknown which samples shaped them."
        else:
            continue
        notes.append(Note(text, warning=True))
    return notes


def manifest(tables: dict[str, str]) -> pd.DataFrame:
    """``tables`` maps blocks to the names of their tables."""
    paths = [f"{name}.tsv" for name in tables.values()]
    return pd.DataFrame({"block": list(tables), "table": paths, "metadata": "samples.tsv"})


def write_bins(found: list[Bins], result: Path) -> None:
    """What --bins needs."""
    for bins in found:
        folder = result / bins.name
        folder.mkdir()
        shutil.copyfile(bins.fasta, folder / "bins.fna")
        write_tidy(bins.sources, folder / _SOURCES)
