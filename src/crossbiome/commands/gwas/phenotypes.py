"""Which of a table's features the variants are tested against, and on what scale."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.columns import fold
from crossbiome.data.dataset import Dataset
from crossbiome.data.taxonomy import short_name
from crossbiome.data.units import Units
from crossbiome.errors import InputError, listing, suggestion


def keeping_absences(dataset: Dataset) -> Dataset:
    """A table of one feature, or of a few small shares, is no community.

    Its values are not divided by their sum, and a sample that has none of them has not failed.
    """
    if not dataset.units.is_abundance:
        return dataset
    if dataset.units.whole is None:
        if len(dataset.features) > 1:
            return dataset
        dataset = dataset.noting("The table has one feature, so its values are tested as they are.")
        return replace(dataset, units=Units.UNBOUNDED)
    shares = dataset.relative()
    if len(dataset.features) > 1 and np.median(shares.sum(axis=1)) >= 0.5:
        return dataset
    return replace(dataset, values=shares, units=Units.UNBOUNDED)


def used_among(features: pd.Index, columns: list[str]) -> np.ndarray:
    """A mask of the features that an option also names as a column of metadata."""
    return features.map(fold).isin(list(map(fold, columns)))


def check_apart(dataset: Dataset, columns: list[str], *, as_whole: bool) -> None:
    """A feature that is also a covariate goes untested, but would still count in a total."""
    known = set(map(fold, dataset.metadata.columns))
    both = dataset.features[used_among(dataset.features, [c for c in columns if fold(c) in known])]
    if len(both) and (as_whole or dataset.units.is_abundance):
        raise InputError(
            f"{listing(both)} is both a covariate and a feature, so it would count in each "
            f"sample's community. Give --metadata-columns {','.join(both)}."
        )


def named_among(known: pd.Index, names: list[str]) -> np.ndarray:
    """A mask of the features that have these names, with or without their lineages; or of all."""
    if not names:
        return np.ones(len(known), bool)
    features = known.to_series()
    whole, short = (spelt.map(_key) for spelt in (features, features.map(short_name)))
    for name in names:
        if not ((whole == _key(name)) | (short == _key(short_name(name)))).any():
            hint = suggestion(name, features.map(short_name))
            raise InputError(f"--features: the table has no {listing([name])}.{hint}")
    by_whole = [_key(name) for name in names if (whole == _key(name)).any()]
    by_short = [_key(short_name(name)) for name in names if _key(name) not in by_whole]
    return (whole.isin(by_whole) | short.isin(by_short)).to_numpy()


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
