"""Giving a dataset its units and read depth, and bringing different units to one scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.columns import read_column, require_numbers, tally
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import (
    Units,
    infer_units,
    mixed_units,
    sample_totals,
    scale_rows,
    whole_rows,
)
from crossbiome.errors import InputError


def with_units(
    dataset: Dataset,
    stated: Units | None,
    usual: Units | None,
    name: str,
    composition: bool | None = True,
) -> Dataset:
    """Use the units that the user ``stated``, or the format's ``usual`` ones, or `infer_units`."""
    values, rest = dataset.values, dataset.unclassified
    if stated is not None:
        _check(dataset, stated, name)
        return replace(dataset, units=stated)
    if usual is not None and not usual.is_abundance:
        return replace(dataset, units=usual)
    if composition is not False and (each := mixed_units(values, rest)) is not None:
        found = tally(pd.Series(each[sample_totals(values, rest) > 0]))
        return as_fractions(dataset, each).noting(
            f"{name} mixes units, with samples in {found}; all are now fractions.", warning=True
        )
    if usual is not None and len(dataset.features) and values.min() < 0:
        usual = None
    return replace(dataset, units=usual or infer_units(values, rest, composition))


def _check(dataset: Dataset, units: Units, name: str) -> None:
    if not len(dataset.features) or units is Units.UNBOUNDED:
        return
    totals = sample_totals(dataset.values, dataset.unclassified)
    if (dataset.values < 0).sum():
        problem = "it holds negative values, which only --units unbounded allows"
    elif units.is_abundance and np.isnan(totals).any():
        problem = "it has missing values"
    elif units.whole is not None and totals.max() > 1.05 * units.whole:
        problem = f"sample {dataset.samples[totals.argmax()]!r} adds up to {totals.max():,.6g}"
    elif units is Units.COUNTS and totals.max() <= 101 and not whole_rows(dataset.values).all():
        problem = "its values are shares; --depth turns those into counts"
    else:
        return
    raise InputError(f"--units {units} does not fit {name}: {problem}.")


def as_fractions(dataset: Dataset, units: np.ndarray | None = None) -> Dataset:
    """Fractions of each sample's whole. Read totals stay known, as ``depth``.

    ``units`` are each sample's own, where they are not the dataset's.
    """
    if units is None:
        units = np.full(len(dataset.samples), dataset.units.value, dtype=object)
    wholes = sample_totals(dataset.values, dataset.unclassified)
    for share in (Units.FRACTIONS, Units.PERCENT):
        wholes = np.where(units == share.value, share.whole or 1, wholes)
    factors = 1 / np.where(wholes > 0, wholes, 1)
    counts = units == Units.COUNTS.value
    depth = np.where(counts, dataset.values.sum(axis=1), np.nan) if counts.any() else dataset.depth
    return replace(
        dataset,
        values=scale_rows(dataset.values, factors),
        unclassified=None if dataset.unclassified is None else dataset.unclassified * factors,
        units=Units.FRACTIONS,
        depth=depth,
    )


def with_depth(dataset: Dataset, depth: str | float) -> Dataset:
    """Record each sample's reads, from a metadata column or as one number."""
    if dataset.units is Units.COUNTS:
        return dataset.noting("--depth is not used, since the table holds counts.")
    if not dataset.units.is_abundance:
        raise InputError(
            f"--depth needs abundances, but the table's units are {dataset.units}. If that was "
            "misjudged, give --units."
        )
    try:
        reads = np.full(len(dataset.samples), float(str(depth).replace(",", "")))
    except ValueError:
        reads = read_column(dataset.metadata, str(depth), "--depth", require_numbers).to_numpy()
    if (reads < 0).any() or np.isinf(reads).any() or not (reads >= 1).any():
        raise InputError(f"--depth {depth} must give a positive number of reads.")
    if dataset.depth is not None:
        reads = np.where(np.isnan(dataset.depth), reads, dataset.depth)
    return replace(dataset, depth=reads).recording(depth=depth)
