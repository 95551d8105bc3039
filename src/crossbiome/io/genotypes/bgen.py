"""BGEN files, read from start to end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.errors import InputError
from crossbiome.io.genotypes.conversion import Record, expected_copies
from crossbiome.io.genotypes.paths import beside
from crossbiome.io.genotypes.samples import read_oxford_samples, sample_frame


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
            yield Record(site.chrom, site.pos, name, site.alleles, _dosages(site), "probabilities")


def _dosages(site: Any) -> np.ndarray:
    alleles, people = len(site.alleles), len(site.ploidy)
    if (site.ploidy != 2).any():  # as on the sex chromosomes, which no analysis here uses
        return np.full((alleles - 1, people), np.nan)
    if site.is_phased:
        return site.probabilities.reshape(people, 2, alleles).sum(axis=1).T[1:]
    copies = site.alt_dosage[None] if alleles == 2 else None
    return np.asarray(expected_copies(site.probabilities, alleles) if copies is None else copies)
