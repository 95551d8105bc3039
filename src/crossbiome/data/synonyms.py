"""Adding up features that are one taxon under several names."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.matching import (
    feature_keys,
)
from crossbiome.data.taxon_ids import MOST_CONFLICTS, look_serial
from crossbiome.data.taxonomy import text_of
from crossbiome.data.units import sum_columns


def add_up(dataset: Dataset, keys: Sequence[Hashable]) -> Dataset:
    """Features with the same key become one, named as the first of them."""
    codes, distinct = pd.factorize(pd.Series(keys, dtype=object))
    if len(distinct) == len(keys):
        return dataset
    first = np.unique(codes, return_index=True)[1]
    values = sum_columns(dataset.values, codes, len(distinct))
    return replace(dataset, values=values, taxonomy=dataset.taxonomy.iloc[first])


def synonym_keys(dataset: Dataset) -> list[tuple[str, str]]:
    """What to look each feature up by: its taxon id, and its name."""
    taxids = (f"ncbi {taxid}" if taxid else "" for taxid in text_of(dataset.taxonomy, "taxid"))
    return list(zip(taxids, feature_keys(dataset.taxonomy), strict=True))


def _has_ncbi_ids(keys: list[tuple[str, str]], groups: Mapping[str, frozenset[str]]) -> bool:
    """A database's own serial numbers would find other taxa in NCBI's files."""
    conflicts = [taxid not in groups[name] for taxid, name in keys if taxid and name in groups]
    if conflicts:
        return sum(conflicts) <= MOST_CONFLICTS * len(conflicts)
    return not look_serial(taxid.removeprefix("ncbi ") for taxid, _ in keys)


def with_synonyms(dataset: Dataset, groups: Mapping[str, frozenset[str]]) -> Dataset:
    """Record each feature's other names, and add up features that are one taxon."""
    keys = synonym_keys(dataset)
    by_id = groups if _has_ncbi_ids(keys, groups) else {}
    names = ["|".join(sorted(groups.get(key) or by_id.get(taxid) or ())) for taxid, key in keys]
    dataset = replace(dataset, taxonomy=dataset.taxonomy.assign(synonyms=names))
    if not dataset.units.is_abundance:
        return dataset
    ranks = text_of(dataset.taxonomy, "rank")
    return add_up(dataset, [(n, ranks[p]) if n else p for p, n in enumerate(names)])
