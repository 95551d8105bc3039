"""VCF and BCF files, read from start to end."""

import gzip
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from crossbiome.errors import InputError
from crossbiome.io.genotypes.chromosomes import declared_autosomes
from crossbiome.io.genotypes.conversion import POLYPLOID, Record, expected_copies
from crossbiome.io.genotypes.samples import sample_frame

_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_SINCE_4_4 = re.compile(rb"##fileformat=VCFv4\.[4-9]")
_LEADING_PHASE = re.compile(rb"\t[|/](?=[\d.])")
_BYTES_A_PIECE = 1 << 24


def vcf_header(path: Path) -> tuple[pd.DataFrame, int | None]:
    """The people, and the number of autosomes if it is declared."""
    from cyvcf2 import VCF
    from cyvcf2.cyvcf2 import set_htslib_log_level

    with path.open("rb") as file:
        blocked = file.read(4) == _BGZF_START
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        if blocked and file.read() != _BGZF_END:
            raise InputError(f"{path} is truncated: it lacks its closing block. Copy it again.")
    with _opened(path) as text:
        autosomes = declared_autosomes(text.read(1 << 16).decode("latin-1"))
    # htslib warns of header lines that do not matter here, and calls PLINK's ##chrSet an error.
    set_htslib_log_level(0 if autosomes else 1)
    return sample_frame(VCF(str(path)).samples, None, str(path)), autosomes


def vcf_records(path: Path) -> Iterator[Record]:
    for number, site in enumerate(_sites(path), 1):
        if not site.FORMAT:  # first, because cyvcf2 crashes on the alleles of a line without any
            raise InputError(
                f"{path}: the line of variant {number:,} ends before its genotypes. The file may "
                "be truncated; copy it again."
            )
        stated = (site.INFO.get(key) for key in ("R2", "DR2", "INFO"))
        quality = next((value for value in stated if value is not None), None)
        alleles = [site.REF, *(site.ALT or ["."])]
        dosages, form = _dosages(site, len(alleles))
        if dosages is None:
            raise InputError(
                f"{path}: the variant at {site.CHROM}:{site.POS} has no GT, DS, HDS or GP field "
                "that fits its alleles. Call or impute the genotypes first."
            )
        if form == POLYPLOID and quality is None:
            quality = 1  # their fractions are no sign of imputation
        yield Record(
            chrom=site.CHROM,
            pos=site.POS,
            name=site.ID or ".",
            alleles=alleles,
            dosages=dosages,
            form=form,
            quality=quality,
            filters=site.FILTER or ".",
        )


def _sites(path: Path) -> Iterator[Any]:
    """From version 4.4 a call may begin with its phase, as in ``|0|1``, which htslib refuses."""
    with _opened(path) as text:
        if not _SINCE_4_4.match(header := text.readline(100)):
            yield from _parsed(path)
            return
        for line in text:
            header += line
            if line.startswith(b"#CHROM"):
                break
        with tempfile.TemporaryDirectory(prefix="crossbiome-") as folder:
            piece = Path(folder, "piece.vcf")
            while lines := text.readlines(_BYTES_A_PIECE):
                piece.write_bytes(header + _LEADING_PHASE.sub(b"\t", b"".join(lines)))
                yield from _parsed(piece)


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        packed = file.read(2) == _BGZF_START[:2]
    return gzip.GzipFile(path) if packed else path.open("rb")


def _parsed(path: Path) -> Iterator[Any]:
    from cyvcf2 import VCF

    vcf = VCF(str(path), gts012=True, strict_gt=True)
    for key in ("DS", "HDS", "GP"):  # htslib reads a field that the header omits as text
        vcf.add_format_to_header({"ID": key, "Number": ".", "Type": "Float", "Description": key})
    yield from vcf


def _dosages(site: Any, alleles: int) -> tuple[np.ndarray | None, str]:
    """Dosages where a sample has them; PLINK, for one, leaves them out where a call is certain."""
    fields, dosages = site.FORMAT, None
    polyploid = "GT" in fields and site.ploidy > 2
    if "DS" in fields:
        dosages = _numbers(site, "DS")
        if polyploid:
            ploidy = (_called_alleles(site) != -2).sum(axis=1)
            dosages = 2 * dosages / np.where(ploidy > 1, ploidy, site.ploidy)
    elif "HDS" in fields and alleles == 2:
        dosages = 2 * np.ma.masked_invalid(_numbers(site, "HDS")).mean(axis=0).filled(np.nan)[None]
    if dosages is not None and len(dosages) == alleles - 1:
        if "GT" in fields and np.isnan(dosages).any():
            dosages = np.where(np.isnan(dosages), _calls(site, alleles), dosages)
        return dosages, POLYPLOID if polyploid else "dosages"
    if "GT" in fields:
        return _calls(site, alleles), POLYPLOID if polyploid else "calls"
    return _from_probabilities(_numbers(site, "GP").T, alleles) if "GP" in fields else (None, "")


def _numbers(site: Any, key: str) -> np.ndarray:
    """Values x samples. htslib marks a missing integer by the least ones that there are."""
    values = site.format(key).T
    return np.where(values < -(2**30), np.nan, values) if values.dtype.kind == "i" else values


def _called_alleles(site: Any) -> np.ndarray:
    """Samples x copies; -1 is missing, and -2 pads a call of fewer copies."""
    return site.genotype.array()[:, :-1]  # the last column is the phase


def _calls(site: Any, alleles: int) -> np.ndarray:
    if alleles == 2 and site.ploidy <= 2:  # cyvcf2's types look at two copies only
        return np.array([[0, 1, 2, np.nan]], np.float32).take(site.gt_types, axis=1)
    calls = _called_alleles(site)
    copies = np.array([(calls == allele).sum(axis=1) for allele in range(1, alleles)])
    return np.where((calls == -1).any(axis=1), np.nan, 2 * copies / (calls != -2).sum(axis=1))


def _from_probabilities(values: np.ndarray, alleles: int) -> tuple[np.ndarray | None, str]:
    """Up to version 4.2, GP is phred-scaled by definition, though imputers write probabilities.

    Each sample has a value for each genotype that its ploidy allows.
    """
    stated = np.isfinite(values)
    values = np.where(stated, values, 0).astype(float)
    totals = values.sum(axis=1)
    in_percent = (np.abs(totals[totals > 0] - 100) < 2).all()
    form = "probabilities"
    if values.max() > 1.01 and not in_percent:
        values = 10 ** (-values / 10) * (totals > 0)[:, None]
        form = "phred-scaled probabilities"
    widths = stated.sum(axis=1)
    dosages = np.full((alleles - 1, len(values)), np.nan)
    for width in np.unique(widths[widths > 1]).tolist():
        rows = stated[:, :width].all(axis=1) & (widths == width)
        if (copies := expected_copies(values[rows, :width], alleles)) is None:
            return None, form
        dosages[:, rows] = copies
    polyploid = widths.max() > alleles * (alleles + 1) // 2
    return dosages, POLYPLOID if polyploid else form
