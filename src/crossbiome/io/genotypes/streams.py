"""VCF, BCF and BGEN files, which are read from start to end."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossbiome.data.errors import InputError
from crossbiome.io.genotypes.paths import beside
from crossbiome.io.genotypes.samples import read_oxford_samples, sample_frame

_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class Record(NamedTuple):
    """A site. ``dosages`` is alternative alleles x samples, with NaN where they are missing."""

    chrom: str
    pos: int
    name: str
    alleles: list[str]
    quality: Any
    dosages: np.ndarray


def vcf_samples(path: Path) -> pd.DataFrame:
    from cyvcf2 import VCF
    from cyvcf2.cyvcf2 import set_htslib_log_level

    set_htslib_log_level(1)  # its warnings are of header lines that do not matter here
    with path.open("rb") as file:
        blocked = file.read(4) == _BGZF_START
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        if blocked and file.read() != _BGZF_END:
            raise InputError(f"{path} is truncated: it lacks its closing block. Copy it again.")
    return sample_frame(VCF(str(path)).samples, None, str(path))


def vcf_records(path: Path) -> Iterator[Record]:
    from cyvcf2 import VCF

    vcf = VCF(str(path), gts012=True, strict_gt=True)
    for key in ("DS", "HDS", "GP"):  # htslib reads a field that the header omits as text
        vcf.add_format_to_header({"ID": key, "Number": ".", "Type": "Float", "Description": key})
    for number, site in enumerate(vcf, 1):
        if not site.FORMAT:  # first, because cyvcf2 crashes on the alleles of a line without any
            raise InputError(
                f"{path}: the line of variant {number:,} ends before its genotypes. The file may "
                "be truncated; copy it again."
            )
        stated = (site.INFO.get(key) for key in ("R2", "DR2", "INFO"))
        quality = next((value for value in stated if value is not None), None)
        alleles = [site.REF, *(site.ALT or ["."])]
        dosages = _vcf_dosages(site, len(alleles))
        if dosages is None:
            raise InputError(
                f"{path}: the variant at {site.CHROM}:{site.POS} has no GT, DS, HDS or GP field "
                "that fits its alleles. Call or impute the genotypes first."
            )
        yield Record(site.CHROM, site.POS, site.ID or ".", alleles, quality, dosages)


def _vcf_dosages(site: Any, alleles: int) -> np.ndarray | None:
    """Dosages where a sample has them; PLINK, for one, leaves them out where a call is certain."""
    fields, dosages = site.FORMAT, None
    if "DS" in fields:
        dosages = _numbers(site, "DS")
    elif "HDS" in fields and alleles == 2:
        dosages = 2 * np.ma.masked_invalid(_numbers(site, "HDS")).mean(axis=0).filled(np.nan)[None]
    if dosages is not None and len(dosages) == alleles - 1:
        if "GT" in fields and np.isnan(dosages).any():
            return np.where(np.isnan(dosages), _vcf_calls(site, alleles), dosages)
        return dosages
    if "GT" in fields:
        return _vcf_calls(site, alleles)
    return _expected_copies(site.format("GP"), alleles) if "GP" in fields else None


def _numbers(site: Any, key: str) -> np.ndarray:
    """Values x samples. htslib marks a missing integer by the least ones that there are."""
    values = site.format(key).T
    return np.where(values < -(2**30), np.nan, values) if values.dtype.kind == "i" else values


def _vcf_calls(site: Any, alleles: int) -> np.ndarray:
    if alleles == 2:
        return np.array([[0, 1, 2, np.nan]], np.float32).take(site.gt_types, axis=1)
    calls = site.genotype.array()[:, :-1]  # the last column is the phase; -2 pads a haploid call
    copies = np.array([(calls == allele).sum(axis=1) for allele in range(1, alleles)])
    return np.where((calls == -1).any(axis=1), np.nan, 2 * copies / (calls != -2).sum(axis=1))


def _expected_copies(probabilities: np.ndarray, alleles: int) -> np.ndarray | None:
    """From unphased diploid genotypes, which both formats order 00, 01, 11, 02, 12, 22."""
    pairs = sorted(combinations_with_replacement(range(alleles), 2), key=lambda pair: pair[::-1])
    if probabilities.shape[1] != len(pairs):
        return None
    copies = np.array([[pair.count(allele) for pair in pairs] for allele in range(1, alleles)])
    with np.errstate(invalid="ignore"):  # all zeros stand for a missing genotype
        return copies @ probabilities.T / probabilities.sum(axis=1)


def bgen_samples(path: Path) -> tuple[pd.DataFrame, list[Path]]:
    """The people, and the sample file that names them, if one does."""
    from bgen import BgenReader

    with BgenReader(path, delay_parsing=True) as bgen:
        people = bgen.header.nsamples
        ids = bgen.samples if bgen.header.has_sample_ids else []
    named = bool(ids) and not ids[0].startswith("(anonymous_sample_")
    if (listed := beside(path, ".sample")) is None:
        if named:
            return sample_frame(ids, None, str(path)), []
        if len(shared := list(path.parent.glob("*.sample"))) != 1:
            raise InputError(
                f"{path} holds no sample ids. Put its sample file at {path.with_suffix('.sample')}."
            )
        listed = shared[0]
    samples = read_oxford_samples(listed)
    if len(samples) != people:
        raise InputError(
            f"{listed} lists {len(samples):,} samples, and {path} holds {people:,}. Put its own "
            f"sample file at {path.with_suffix('.sample')}."
        )
    if set(ids) == set(samples["id"]) and ids != samples["id"].tolist():
        raise InputError(
            f"{listed} lists the people of {path} in another order. Remove it, or restore it."
        )
    return samples, [listed]


def bgen_records(path: Path) -> Iterator[Record]:
    from bgen import BgenReader

    with BgenReader(path, delay_parsing=True) as bgen:
        for site in bgen:
            name = next((name for name in (site.rsid, site.varid) if name not in ("", ".")), ".")
            yield Record(site.chrom, site.pos, name, site.alleles, None, _bgen_dosages(site))


def _bgen_dosages(site: Any) -> np.ndarray:
    alleles, people = len(site.alleles), len(site.ploidy)
    if (site.ploidy != 2).any():  # as on the sex chromosomes, which no analysis here uses
        return np.full((alleles - 1, people), np.nan)
    if site.is_phased:
        return site.probabilities.reshape(people, 2, alleles).sum(axis=1).T[1:]
    copies = site.alt_dosage[None] if alleles == 2 else None
    return np.asarray(_expected_copies(site.probabilities, alleles) if copies is None else copies)
