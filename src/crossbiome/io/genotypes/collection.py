"""The genotype files of one study, as a single run of variants."""

import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossbiome.data.errors import InputError, listing
from crossbiome.execution.fingerprint import fingerprint
from crossbiome.execution.threads import thread_map
from crossbiome.io.files import InputFile, library_errors
from crossbiome.io.genotypes import streams
from crossbiome.io.genotypes.conversion import converted
from crossbiome.io.genotypes.paths import GenotypeSource, companion, ending, genotype_paths
from crossbiome.io.genotypes.plink import BedFile, PgenFile
from crossbiome.io.genotypes.samples import read_plink_samples
from crossbiome.io.genotypes.variant_table import VariantTable

__all__ = ["Block", "GenotypeSource", "Genotypes", "open_genotypes"]

_NOT_AUTOSOMES = frozenset({"x", "y", "xy", "par1", "par2", "m", "mt", "z", "w"})
_HUMAN_CODES = range(23, 27)  # PLINK's numbers for X, Y, XY and MT
_PIECE = 1 << 15


class Block(NamedTuple):
    """Some variants of some people.

    Attributes
    ----------
    variants
        ``variant``, ``chrom``, ``pos``, ``effect_allele``, ``other_allele``, ``quality`` (of
        imputation; NaN where the file states none), and the address ``record`` and ``allele``.
        A site with several alternative alleles has a row for each, against all other alleles.
    dosages
        Variants x samples: copies of the effect allele, negative where missing. int8 or float32.
    """

    variants: pd.DataFrame
    dosages: np.ndarray

    @property
    def calls(self) -> np.ndarray:
        """The dosages as whole numbers, in int8."""
        whole = self.dosages.dtype == np.int8
        return self.dosages if whole else np.rint(self.dosages).astype(np.int8)


class _Opened(NamedTuple):
    samples: pd.DataFrame
    files: list[PgenFile]
    inputs: list[Path]


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Records are numbered through all files. ``samples`` has the columns ``id`` and ``family``."""

    samples: pd.DataFrame
    inputs: list[Path]
    _files: list[PgenFile]
    _columns: list[np.ndarray]
    """For each file, where it keeps each of ``samples``."""

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(file.table.records for file in self._files)])

    @property
    def records(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def chromosomes(self) -> list[str]:
        return list({name: None for file in self._files for name in file.table.chromosomes})

    @cached_property
    def autosomes(self) -> list[str]:
        """All but the sex chromosomes and mitochondria. Numbers past 26 show a non-human host."""
        bare = {name: name.casefold().removeprefix("chr") for name in self.chromosomes}
        human = all(int(name) < _HUMAN_CODES.stop for name in bare.values() if name.isdecimal())
        others = _NOT_AUTOSOMES | set(map(str, _HUMAN_CODES if human else ()))
        return [name for name in self.chromosomes if bare[name] not in others]

    def digests(self) -> dict[str, str]:
        """Each input file's SHA-256, by its name."""
        sizes = [path.stat().st_size for path in self.inputs]
        files = [
            InputFile(path.name, size, lambda path=path: path.open("rb"))  # type: ignore[misc]
            for path, size in zip(self.inputs, sizes, strict=True)
        ]
        names = [path.name for path in self.inputs]
        if len(set(names)) < len(names):
            names = [f"{number}/{name}" for number, name in enumerate(names, 1)]
        return dict(zip(names, map(InputFile.digest, files), strict=True))

    def variants(self, records: np.ndarray) -> pd.DataFrame:
        """The variants of some increasing records, as in `Block`."""
        frames = []
        for number, own in self._by_file(records):
            start = self._starts[number]
            frames.append(self._files[number].table.variants(records[own] - start))
            frames[-1]["record"] += start
        if not frames:
            return self.variants(np.zeros(1, dtype=int)).iloc[:0]
        return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)

    def all_variants(self) -> Iterator[pd.DataFrame]:
        """Every variant, in frames of bounded size."""
        for start in range(0, self.records, _PIECE):
            yield self.variants(np.arange(start, min(start + _PIECE, self.records)))

    def find(self, names: Collection[str]) -> pd.DataFrame:
        """The variants that have these ids."""
        wanted = set(names)
        found = (v[[name in wanted for name in v["variant"].tolist()]] for v in self.all_variants())
        return pd.concat(found, ignore_index=True)

    def dosages(
        self, variants: pd.DataFrame, samples: np.ndarray | None = None, size: int = 256
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Up to ``size`` rows of ``variants`` at a time, and their dosages as in `Block`.

        ``variants`` are in the order of their records; ``samples`` are rows of `samples`.
        """
        records, alleles = variants["record"].to_numpy(), variants["allele"].to_numpy()
        for number, own in self._by_file(records):
            columns = self._columns[number]
            with self._files[number].reader(
                columns if samples is None else columns[samples]
            ) as read:
                for start in range(own.start, own.stop, size):
                    rows = slice(start, min(start + size, own.stop))
                    yield rows, read(records[rows] - self._starts[number], alleles[rows])

    def read(self, variants: pd.DataFrame, samples: np.ndarray | None = None) -> Block:
        """The dosages of ``variants``, all at once."""
        parts = [dosages for _, dosages in self.dosages(variants, samples, _PIECE)]
        people = len(self.samples if samples is None else samples)
        parts = parts or [np.empty((0, people), np.int8)]
        return Block(variants, parts[0] if len(parts) == 1 else np.concatenate(parts))

    def blocks(self, samples: np.ndarray | None = None, size: int = 1024) -> Iterator[Block]:
        """Every variant, up to ``size`` at a time."""
        for variants in self.all_variants():
            for rows, dosages in self.dosages(variants, samples, size):
                yield Block(variants.iloc[rows], dosages)

    def _by_file(self, records: np.ndarray) -> Iterator[tuple[int, slice]]:
        bounds = pairwise(np.searchsorted(records, self._starts).tolist())
        return ((number, slice(a, b)) for number, (a, b) in enumerate(bounds) if a < b)


def open_genotypes(source: GenotypeSource, scratch: Path | None = None) -> Genotypes:
    """Check one file, or one for each chromosome.

    VCF, BCF and BGEN files are copied into ``scratch`` in PLINK 2's format. By default that is a
    temporary folder, which lasts as long as the returned object.
    """
    paths = genotype_paths(source)
    _require_libraries(paths)
    if scratch is not None:
        return _open_all(paths, scratch)
    temporary = tempfile.TemporaryDirectory(prefix="crossbiome-")
    genotypes = _open_all(paths, Path(temporary.name))
    weakref.finalize(genotypes, temporary.cleanup)
    return genotypes


def _require_libraries(paths: list[Path]) -> None:
    for path in paths:
        if ending(path) != ".bed" and not all(map(find_spec, ("pgenlib", "cyvcf2", "bgen"))):
            raise InputError(
                f"Reading {path.name} needs the genotypes extra. In the crossbiome folder, run: "
                'pip install ".[genotypes]"'
            )


def _open_all(paths: list[Path], scratch: Path) -> Genotypes:
    opened = thread_map(lambda path: _open(path, scratch), paths, description="Reading genotypes")
    samples = opened[0].samples
    files, columns = [], []
    for path, part in zip(paths, opened, strict=True):
        own = pd.Index(part.samples["id"]).get_indexer(samples["id"])
        if (own < 0).any():
            raise InputError(
                f"{path} lacks the samples {listing(samples['id'][own < 0], 3)} of {paths[0]}. "
                "The files must hold the same people, such as one file for each chromosome."
            )
        files += part.files
        columns += [own] * len(part.files)
    return Genotypes(samples, [path for part in opened for path in part.inputs], files, columns)


def _open(path: Path, scratch: Path) -> _Opened:
    opened = (_open_plink if ending(path) in (".bed", ".pgen") else _open_stream)(path, scratch)
    if not sum(file.table.records for file in opened.files):
        raise InputError(f"{path} holds no variant.")
    for file in opened.files:
        file.check()
    return opened


def _open_plink(path: Path, scratch: Path) -> _Opened:
    if ending(path) == ".bed":
        variants, people = companion(path, ".bim"), companion(path, ".fam")
    else:
        variants = companion(path, ".pvar", ".pvar.zst", ".bim")
        people = companion(path, ".psam", ".fam")
    samples = read_plink_samples(people)
    table = VariantTable(_unpacked(variants, scratch) if variants.suffix == ".zst" else variants)
    kind = BedFile if ending(path) == ".bed" else PgenFile
    return _Opened(samples, [kind(path, table, len(samples))], [path, variants, people])


def _unpacked(path: Path, scratch: Path) -> Path:
    from pyarrow import input_stream

    scratch.mkdir(parents=True, exist_ok=True)
    plain = scratch / f"{fingerprint(path)}.pvar"
    with (
        library_errors(str(path), "Zstandard"),
        input_stream(path) as text,
        plain.open("wb") as out,
    ):
        shutil.copyfileobj(text, out)
    return plain


def _open_stream(path: Path, scratch: Path) -> _Opened:
    is_bgen = ending(path) == ".bgen"
    with library_errors(str(path), "BGEN" if is_bgen else "VCF"):
        samples = (streams.bgen_samples if is_bgen else streams.vcf_samples)(path)
        records = (streams.bgen_records if is_bgen else streams.vcf_records)(path)
        return _Opened(samples, converted(path, records, len(samples), scratch), [path])
