"""Taxonomic levels: taking one from a stack of ranks, and adding features up to a coarser one."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.lineage import RANK_NAMES, RANKS, SPECIES, Lineage, cut, lineage_text
from crossbiome.data.taxonomy import (
    completed,
    describe_features,
    is_sequence_variant,
    lineages_of,
    text_of,
)
from crossbiome.data.units import Matrix, dense, sum_columns
from crossbiome.errors import InputError, choose, listing

ASV, STRATIFIED = "asv", "stratified"
_LEVELS = RANK_NAMES | {ASV: ASV, "otu": ASV, STRATIFIED: STRATIFIED}
_NAME_FORMS = {
    "family": re.compile(r"[A-Z][a-z]+aceae$"),
    "genus": re.compile(r"[A-Z][a-z]+(?<!aceae)(?<!ales)(?:$|[_ /](?:[A-Z\d]|unclassified))"),
    "species": re.compile(r"\[?[A-Z][a-z]+\]?[_ .](?!unclassified)[a-z]{2}|.*_mOTU_"),
    ASV: re.compile(r"[a-z]*[\W_]?\d+$", re.IGNORECASE),
}


def check_level(level: str) -> str:
    """The level's own name: ``'Domain'`` is ``'kingdom'``."""
    return _LEVELS[choose(level, _LEVELS, "--level")]


def level_of(taxonomy: pd.DataFrame) -> str | None:
    """The level of most features, or None if they are no taxa. Of several blocks, the first's."""
    taxonomy = completed(taxonomy)
    if "block" in taxonomy:
        blocks = taxonomy.groupby("block", sort=False)
        return next(filter(None, (level_of(b.drop(columns="block")) for _, b in blocks)), None)
    features = zip(taxonomy.index, text_of(taxonomy, "rank"), taxonomy["lineage"], strict=True)
    found = Counter(
        rank or (ASV if lineage or is_sequence_variant(str(name)) else None)
        for name, rank, lineage in features
    )
    return found.most_common(1)[0][0] if found else None


def levels_of(dataset: Dataset) -> list[str]:
    """The levels that `at_level` accepts, from phylum down to the dataset's own."""
    level = level_of(dataset.taxonomy)
    if level is None or not dataset.units.is_abundance:
        return [] if level is None else [level]
    lineages = set(lineages_of(dataset.taxonomy)) - {()}
    named = Counter(depth for lineage in lineages for depth, name in enumerate(lineage) if name)
    finest = len(RANKS) if level == ASV else RANKS.index(level)
    return [RANKS[depth] for depth in range(1, finest) if named[depth]] + [level]


def at_level(dataset: Dataset, level: str) -> Dataset:
    """Add features up to a coarser rank.

    Features that have no name at that rank are pooled under their nearest named ancestor. Those
    without any lineage become unclassified, except in a dataset of several blocks, where they stay.
    """
    level, offered = check_level(level), levels_of(dataset)
    if level in offered[-1:] and not _finer_than(dataset.taxonomy, level):
        return dataset
    if not offered and _named_as(level, dataset.features):
        return dataset.recording(level=level)
    if level not in offered and (level != "kingdom" or len(offered) < 2):
        raise InputError(_no_such_level(dataset, level, offered))
    if (above := dataset.provenance.get("share_above_level", 0)) > 0.01:
        dataset = dataset.noting(
            f"The table was read at {offered[-1]} level, without the {above:.0%} of it that was "
            f"placed higher, so its {level} sums may be too low. Read it with --level {level}.",
            warning=True,
        )
    depth = RANKS.index(level)
    keys = [
        (block, cut(lineage, depth)) if lineage else position if block else None
        for position, (lineage, block) in enumerate(
            zip(lineages_of(dataset.taxonomy), text_of(dataset.taxonomy, "block"), strict=True)
        )
    ]
    return replace(_pool(dataset, keys, level), finest=dataset.fingerprint())


def _named_as(level: str, features: pd.Index) -> bool:
    """Whether bare names are mostly of the form that a level's names have."""
    form = _NAME_FORMS.get(level)
    return form is not None and 2 * sum(bool(form.match(str(f))) for f in features) > len(features)


def _finer_than(taxonomy: pd.DataFrame, level: str) -> bool:
    finer = RANKS[RANKS.index(level) + 1 :] if level in RANKS else ()
    return bool(completed(taxonomy)["rank"].isin(finer).any())


def _no_such_level(dataset: Dataset, level: str, offered: list[str]) -> str:
    if not dataset.units.is_abundance:
        return (
            f"--level {level}: unbounded values cannot be added up. Leave --level out, or give "
            "--units amounts if they are abundances."
        )
    if len(offered) > 1:
        return f"--level {level}: this table offers {listing(offered)}."
    return (
        f"--level {level}: features such as {listing(dataset.features[:2])} do not say which "
        f"{level} they belong to. Give their lineages with --taxonomy FILE, or leave --level out."
    )


def _pool(dataset: Dataset, keys: Sequence[Hashable], level: str) -> Dataset:
    """Keys are (block, lineage) to pool by, a position to keep, or None for unclassified."""
    first: dict[Hashable, int] = {}
    for position, key in enumerate(keys):
        if key is not None:
            first.setdefault(key, position)
    place = {key: column for column, key in enumerate(first)}
    columns = np.array([place.get(key, -1) for key in keys], dtype=int)
    taxonomy = completed(dataset.taxonomy).iloc[list(first.values())]
    stays = [
        not isinstance(key, tuple) or (rank == level and lineage == lineage_text(key[1]))
        for key, rank, lineage in zip(first, taxonomy["rank"], taxonomy["lineage"], strict=True)
    ]
    names = [lineage_text(key[1]) if isinstance(key, tuple) else "" for key in first]
    pooled = describe_features(names).reindex(columns=taxonomy.columns, fill_value="")
    cells = np.where(np.array(stays, dtype=bool)[:, None], taxonomy, pooled)
    pooled = pd.DataFrame(cells, np.where(stays, taxonomy.index, pooled.index), taxonomy.columns)
    if "block" in taxonomy:
        pooled = named_apart(pooled.assign(block=taxonomy["block"].to_numpy()))
    return replace(
        dataset.unclassify(columns < 0),
        values=sum_columns(dataset.values, columns, len(first)),
        taxonomy=pooled,
        provenance=dataset.provenance | {"level": level},
    )


def named_apart(taxonomy: pd.DataFrame) -> pd.DataFrame:
    """Put its block in front of a feature name that several blocks use."""
    shared = taxonomy.index.duplicated(keep=False)
    names = zip(taxonomy.index, taxonomy["block"], shared, strict=True)
    labels = taxonomy["label"].where(~shared, taxonomy["block"] + ": " + taxonomy["label"])
    return taxonomy.assign(label=labels.to_numpy()).set_axis(
        [f"{block}:{name}" if twice else name for name, block, twice in names]
    )


def _taxa(taxonomy: pd.DataFrame) -> list[Lineage]:
    """Each row's lineage if it is a taxon, and an empty one otherwise."""
    pairs = zip(lineages_of(taxonomy), taxonomy["rank"], strict=True)
    return [lineage if rank else () for lineage, rank in pairs]


def parent_rows(taxonomy: pd.DataFrame) -> np.ndarray:
    """The row of each feature's nearest listed ancestor in a stack, or -1."""
    lineages = _taxa(taxonomy)
    row = {lineage: position for position, lineage in enumerate(lineages) if lineage}
    parents = [
        next((row[a] for end in range(len(lineage) - 1, 0, -1) if (a := lineage[:end]) in row), -1)
        for lineage in lineages
    ]
    return np.array(parents, dtype=int)


def is_stacked(values: Matrix, taxonomy: pd.DataFrame) -> bool:
    """Whether rows of higher ranks repeat the rows beneath them.

    Where such a row holds only what could not be placed lower, it is often the smaller.
    """
    if taxonomy["rank"].nunique() < 2:
        return False
    parents = parent_rows(taxonomy)
    listed, children = np.unique(parents[parents >= 0], return_inverse=True)
    if not len(listed):
        return False
    sample = values[:: max(1, values.shape[0] // 200)]
    if sample.min() < 0:
        return bool((parents >= 0).mean() > 0.9)
    parents[parents >= 0] = children
    beneath = dense(sum_columns(sample, parents, len(listed)))
    covered = dense(sample[:, listed])[beneath > 0] >= 0.98 * beneath[beneath > 0]
    return bool(covered.sum() >= 0.9 * covered.size)


def unstack(dataset: Dataset, level: str | None) -> Dataset:
    """One rank of a stack: by default species, or the finest there is above that."""
    lineages, parents = _taxa(dataset.taxonomy), parent_rows(dataset.taxonomy)
    depths = np.array([len(lineage) - 1 for lineage in lineages])
    if depths.max(initial=-1) < 0:
        return dataset.take_features(np.arange(0))
    offered = RANKS[: depths.max() + 1]
    usual = offered[: SPECIES + 1][-1]
    level = level or usual
    if level not in offered:
        raise InputError(f"--level {level}: this table offers {listing(offered)}.")
    depth = RANKS.index(level)
    # A finer row stands in for its ancestor only where the table leaves that ancestor out.
    topmost = (depths >= depth) & ((parents < 0) | (depths[parents] < depth))
    rows = [row for row in np.flatnonzero(topmost) if lineages[row][depth] or depths[row] == depth]
    keys = [("", lineages[row][: depth + 1]) for row in rows]
    chosen = _pool(dataset.take_features(np.array(rows, dtype=int)), keys, level)
    if dataset.units.is_abundance:
        whole = dataset.values[:, np.flatnonzero((parents < 0) & (depths >= 0))].sum()
        share = max(0.0, 1 - chosen.values.sum() / whole) if whole else 0.0
        chosen = chosen.recording(share_above_level=round(float(share), 6))
        if depth < RANKS.index(usual) and dataset.values.min() >= 0:
            chosen = replace(chosen, finest=unstack(dataset, usual).fingerprint())
    return chosen


def leaves(dataset: Dataset) -> Dataset:
    """The rows of a stack that have no row beneath them."""
    parents = parent_rows(dataset.taxonomy)
    return dataset.take_features(np.setdiff1d(np.arange(len(parents)), parents))
