"""Copying a streamed file into PLINK 2's format, so that it is decoded once and read anywhere."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement, count, islice
from math import comb
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossbiome.errors import InputError
from crossbiome.execution.fingerprint import code_fingerprint, fingerprint
from crossbiome.io.genotypes.plink import PgenFile, VariantTable
from crossbiome.io.output.scratch import scratch_in

POLYPLOID = "polyploid genotypes"
_CELLS_A_FILE = 1 << 23  # the writer must know its number of variants beforehand
_HEADER = "#CHROM\tPOS\tID\tREF\tALT\tFILTER\tINFO\n"
_ROUNDING = 0.01
_FORMS = "forms.json"


class Record(NamedTuple):
    """``dosages`` is alternative alleles x samples, from 0 to 2 at any ploidy, or NaN.

    ``form`` is what the file gave, such as calls.
    """

    chrom: str
    pos: int
    name: str
    alleles: list[str]
    dosages: np.ndarray
    form: str
    quality: Any = None
    filters: str = "."


def expected_copies(probabilities: np.ndarray, alleles: int) -> np.ndarray | None:
    """Dosages from samples x unphased genotypes, or None if no ploidy has so many genotypes."""
    if (copies := _copies(alleles, probabilities.shape[1])) is None:
        return None
    with np.errstate(invalid="ignore"):  # all zeros stand for a missing genotype
        return copies @ probabilities.T / probabilities.sum(axis=1)


@cache
def _copies(alleles: int, genotypes: int) -> np.ndarray | None:
    """VCF and BGEN both order diploid genotypes 00, 01, 11, 02, 12, 22, and others likewise."""
    ploidy = next(n for n in count(1) if comb(alleles + n - 1, n) >= genotypes)
    sets = sorted(
        combinations_with_replacement(range(alleles), ploidy), key=lambda genotype: genotype[::-1]
    )
    if len(sets) != genotypes:
        return None
    return (
        np.array([[genotype.count(a) for genotype in sets] for a in range(1, alleles)]) * 2 / ploidy
    )


def converted(
    source: Path, records: Iterator[Record], people: int, cache: Path
) -> tuple[list[PgenFile], Counter[str]]:
    """The copy of ``source`` in ``cache``, and how many sites it gave in each form.

    The copy is made unless an earlier run left it there, which it does only once it is whole.
    """
    status = source.stat()
    folder = cache / fingerprint(code_fingerprint(), source, status.st_size, status.st_mtime_ns)
    with scratch_in(cache, folder) as scratch:
        if not folder.exists():
            (staged := scratch / "new").mkdir()
            forms: Counter[str] = Counter()
            for number in count():
                if not (sites := list(islice(records, max(16, _CELLS_A_FILE // max(people, 128))))):
                    break
                _write(staged / f"{number:08}.pgen", _dosages(source, sites), _table(sites), source)
                forms.update(site.form for site in sites)
            (staged / _FORMS).write_text(json.dumps(forms))
            staged.rename(folder)
    paths = sorted(folder.glob("*.pgen"))
    files = [PgenFile(path, VariantTable(path.with_suffix(".pvar")), people) for path in paths]
    return files, Counter(json.loads((folder / _FORMS).read_text()))


def _dosages(source: Path, sites: list[Record]) -> np.ndarray:
    shape = sum(len(site.dosages) for site in sites), sites[0].dosages.shape[1]
    dosages = np.empty(shape, np.float32)  # in C order, which pgenlib needs
    np.concatenate([site.dosages for site in sites], out=dosages)
    if len(wrong := np.flatnonzero((np.abs(dosages - 1) > 1 + _ROUNDING).any(axis=1))):
        site = [site for site in sites for _ in site.dosages][wrong[0]]
        raise InputError(
            f"{source}: the dosages at {site.chrom}:{site.pos} run from "
            f"{np.nanmin(site.dosages):g} to {np.nanmax(site.dosages):g}, where 0 to 2 are "
            "possible. Write missing ones as '.'; for a polyploid host, keep GT beside DS."
        )
    np.clip(dosages, 0, 2, out=dosages)
    dosages[np.isnan(dosages)] = -9
    return dosages


def _table(sites: list[Record]) -> str:
    """A line for each alternative allele."""
    lines = [_HEADER]
    for chrom, pos, name, (other, *alleles), _, _, quality, filters in sites:
        qualities = quality if isinstance(quality, tuple) else (quality,) * len(alleles)
        if len(qualities) != len(alleles):  # as where a site was split, and its INFO was not
            qualities = (None,) * len(alleles)
        for effect, stated in zip(alleles, qualities, strict=True):
            info = "." if stated is None else f"R2={stated}"
            lines.append(f"{chrom or 0}\t{pos}\t{name}\t{other}\t{effect}\t{filters}\t{info}\n")
    return "".join(lines)


def _write(path: Path, dosages: np.ndarray, table: str, source: Path) -> None:
    from pgenlib import PgenReader, PgenWriter

    variants, people = dosages.shape
    # pgenlib does not say why a write fails, so first the most that it can need is written.
    path.write_bytes(bytes(variants * (3 * people + 16)))
    try:
        with PgenWriter(os.fsencode(path), people, variants, dosage_present=True) as writer:
            writer.append_dosages_batch(dosages)
        with PgenReader(os.fsencode(path)) as reader:  # a write can fail unseen as the file closes
            reader.read_dosages(variants - 1, np.empty(people, np.float32))
    except RuntimeError as error:
        raise InputError(
            f"pgenlib could not copy {source} ({error.__context__ or error}). Convert the file "
            "with plink2 --make-pgen, and give the result."
        ) from error
    path.with_suffix(".pvar").write_text(table, encoding="utf-8")
