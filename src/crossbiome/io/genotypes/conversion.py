"""Copying a streamed file into PLINK 2's format, so that it is decoded once and read anywhere."""

import os
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from crossbiome.data.errors import InputError
from crossbiome.execution.fingerprint import code_fingerprint, fingerprint
from crossbiome.io.genotypes.plink import PgenFile
from crossbiome.io.genotypes.streams import Record
from crossbiome.io.genotypes.variant_table import VariantTable
from crossbiome.io.scratch import scratch_in

_CELLS_A_FILE = 1 << 23  # the writer must know its number of variants beforehand
_HEADER = "#CHROM\tPOS\tID\tREF\tALT\tINFO\n"
_ROUNDING = 0.01


def converted(source: Path, records: Iterator[Record], people: int, cache: Path) -> list[PgenFile]:
    """The copy of ``source`` in ``cache``, which is made unless an earlier run left it there."""
    status = source.stat()
    folder = cache / fingerprint(code_fingerprint(), source, status.st_size, status.st_mtime_ns)
    with scratch_in(cache, folder) as scratch:
        if not folder.exists():
            (staged := scratch / "new").mkdir()
            for number in count():
                if not (sites := list(islice(records, max(16, _CELLS_A_FILE // max(people, 128))))):
                    break
                _write(staged / f"{number:08}.pgen", _dosages(source, sites), _table(sites))
            staged.rename(folder)
    paths = sorted(folder.glob("*.pgen"))
    return [PgenFile(path, VariantTable(path.with_suffix(".pvar")), people) for path in paths]


def _dosages(source: Path, sites: list[Record]) -> np.ndarray:
    dosages = np.concatenate([site.dosages for site in sites], dtype=np.float32)
    if len(wrong := np.flatnonzero((np.abs(dosages - 1) > 1 + _ROUNDING).any(axis=1))):
        site = [site for site in sites for _ in site.dosages][wrong[0]]
        raise InputError(
            f"{source}: the dosages at {site.chrom}:{site.pos} run from "
            f"{np.nanmin(site.dosages):g} to {np.nanmax(site.dosages):g}, where 0 to 2 are "
            "possible. Write missing ones as '.'."
        )
    np.clip(dosages, 0, 2, out=dosages)
    dosages[np.isnan(dosages)] = -9
    return dosages


def _table(sites: list[Record]) -> str:
    """A line for each alternative allele."""
    lines = [_HEADER]
    for chrom, pos, name, (other, *alleles), quality, _ in sites:
        qualities = quality if isinstance(quality, tuple) else (quality,) * len(alleles)
        if len(qualities) != len(alleles):  # as where a site was split, and its INFO was not
            qualities = (None,) * len(alleles)
        for effect, stated in zip(alleles, qualities, strict=True):
            info = "." if stated is None else f"R2={stated}"
            lines.append(f"{chrom or 0}\t{pos}\t{name}\t{other}\t{effect}\t{info}\n")
    return "".join(lines)


def _write(path: Path, dosages: np.ndarray, table: str) -> None:
    from pgenlib import PgenWriter

    variants, people = dosages.shape
    try:
        with PgenWriter(os.fsencode(path), people, variants, dosage_present=True) as writer:
            writer.append_dosages_batch(dosages)
    except RuntimeError as error:
        raise OSError("the disk may have no space left") from error
    path.with_suffix(".pvar").write_text(table, encoding="utf-8")
