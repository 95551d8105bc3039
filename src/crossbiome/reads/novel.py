"""The folder of each set of bins: their sequences, their sources, and the way to evaluate them."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossbiome.data.columns import fold
from crossbiome.data.dataset import Note
from crossbiome.data.errors import counted, listing
from crossbiome.io.tidy import read_tidy, write_tidy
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


def bin_tables(found: list[Bins]) -> dict[str, pd.DataFrame]:
    """Each set's counts, and for all sets ``bins`` and ``bin_sources``."""
    tables = {own.name: own.counts.reset_index() for own in found if len(own.sizes)}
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
    if len(run.hold_outs) > 1:
        notes.append(Note(
            f"Each of {listing(run.sheet.cohorts)} has its own table of novel organisms, from bins "
            "that its reads did not shape. Test only that cohort with it."
        ))  # fmt: skip
    return notes


def manifest(tables: dict[str, str], metadata: str) -> pd.DataFrame:
    """``tables`` maps blocks to the names of their tables."""
    paths = [f"{name}.tsv" for name in tables.values()]
    return pd.DataFrame({"block": list(tables), "table": paths, "metadata": metadata})


def write_bins(bins: Bins, run: Run, tables: dict[str, pd.DataFrame], result: Path) -> None:
    """Training and held-out samples get a manifest each, so that no scheme can swap them."""
    folder = result / bins.name
    folder.mkdir()
    shutil.copyfile(bins.fasta, folder / "bins.fna")
    write_tidy(bins.sources, folder / _SOURCES)
    seen = bins.shaped_by(run.sheet.samples)
    parts = {"known": str(run.classifier), "novel": bins.name, "samples": "samples"}
    for side, rows in (("train", seen), ("test", ~seen)):
        if rows.any():
            for part, name in parts.items():
                write_tidy(tables[name][rows], folder / f"{side}_{part}.tsv")
            blocks = {block: f"{side}_{block}" for block in ("known", "novel")}
            write_tidy(manifest(blocks, f"{side}_samples.tsv"), folder / f"{side}.tsv")
