"""Merging cohorts: their samples below one another, on one level and one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.dataset import Dataset
from crossbiome.data.feature_union import feature_union
from crossbiome.data.joining import joined_values, joint_provenance, spelt_alike
from crossbiome.data.journal import Note
from crossbiome.data.levels import at_level, levels_of
from crossbiome.data.lineage import RANKS
from crossbiome.data.matching import (
    is_numbered,
    numbered_afresh,
)
from crossbiome.data.scales import as_fractions
from crossbiome.data.taxonomy import completed, text_of
from crossbiome.data.units import Matrix, Units, sum_columns
from crossbiome.errors import InputError, counted, listing


def merge_cohorts(cohorts: Mapping[str, Dataset], *, must_share: bool = True) -> Dataset:
    """All samples, on the union of their features. An abundance that a cohort lacks is zero there.

    Other values were not measured where they are not listed, so only shared features are kept.

    Unless they ``must_share``, cohorts may have no feature in common, as with bins that were
    assembled within each.
    """
    if len(cohorts) == 1:
        return next(iter(cohorts.values()))
    provenance = joint_provenance(cohorts)
    notes = [note for dataset in cohorts.values() for note in dataset.notes]
    parts = _on_one_scale(_on_one_level(_numbered_apart(cohorts), notes), notes)
    taxonomy, targets = feature_union(parts, notes)
    width, datasets = len(taxonomy), list(parts.values())
    listed = np.bincount(np.concatenate([np.unique(t) for t in targets]), minlength=width)
    everywhere = listed == len(parts)
    spread = [sum_columns(d.values, t, width) for d, t in zip(datasets, targets, strict=True)]
    merged = Dataset(
        joined_values(spread, axis=0),
        pd.concat(spelt_alike([dataset.metadata for dataset in datasets])).astype(object),
        taxonomy,
        datasets[0].units,
        _concatenated(datasets, "unclassified", 0.0),
        _concatenated(datasets, "depth", np.nan),
        provenance | {"shared_features": int(everywhere.sum())},
        {sample: why for dataset in datasets for sample, why in dataset.left_out.items()},
    )
    levels = {dataset.provenance.get("level") for dataset in datasets}
    if must_share or (listed > 1).any() or not merged.units.is_abundance:
        notes += _overlap_notes(parts, dict(zip(parts, spread, strict=True)), listed, provenance)
    else:
        merged = merged.recording(cohorts_apart=True)
    if not merged.units.is_abundance:  # zero would be a measurement, and betray the cohort
        merged = merged.take_features(np.flatnonzero(everywhere))
    merged = merged.recording(level=levels.pop() if len(levels) == 1 else None)
    finest = finest_together(list(cohorts.values()))
    return replace(merged, notes=tuple(dict.fromkeys(notes)), finest=finest)


def finest_together(datasets: Sequence[Dataset]) -> Dataset | None:
    """The `Dataset.finest` of datasets that are set below one another."""
    if not any(dataset.finest for dataset in datasets):
        return None
    parts = {  # sparse, because cohorts that share their genera may share few ASVs
        str(number): replace(part, values=sparse.csr_array(part.values))
        for number, part in enumerate(dataset.fingerprint() for dataset in datasets)
    }
    try:
        return merge_cohorts(parts, must_share=False).fingerprint()
    except InputError:  # OTUs of separate runs, whose numbers clash
        return merge_cohorts(_prefixed(parts), must_share=False).fingerprint()


def _prefixed(parts: Mapping[str, Dataset]) -> dict[str, Dataset]:
    def own(cohort: str, taxonomy: pd.DataFrame) -> pd.DataFrame:
        taxonomy = completed(taxonomy)
        labelled = taxonomy.assign(label=f"{cohort} " + taxonomy["label"])
        return labelled.set_axis(f"{cohort}_" + taxonomy.index)

    return {name: replace(p, taxonomy=own(name, p.taxonomy)) for name, p in parts.items()}


def _numbered_apart(parts: Mapping[str, Dataset]) -> dict[str, Dataset]:
    """Give each cohort its own features where each plainly numbered them itself."""
    bare = not any(any(text_of(part.taxonomy, "lineage")) for part in parts.values())
    apart = bare and numbered_afresh([part.features.tolist() for part in parts.values()])
    return _prefixed(parts) if apart else dict(parts)


def _on_one_level(parts: dict[str, Dataset], notes: list[Note]) -> dict[str, Dataset]:
    levels = {name: part.provenance.get("level") for name, part in parts.items()}
    ranked = [rank for rank in RANKS if rank in levels.values()]
    finer = [
        name
        for name, part in parts.items()
        if ranked and levels[name] != ranked[0] and ranked[0] in levels_of(part)
    ]
    if finer:
        notes.append(Note(f"{listing(finer)} added up to {ranked[0]}, the other cohorts' level."))
    return parts | {name: at_level(parts[name], ranked[0]) for name in finer}


def _on_one_scale(parts: dict[str, Dataset], notes: list[Note]) -> dict[str, Dataset]:
    by_units: dict[Units, list[str]] = {}
    for name, part in parts.items():
        by_units.setdefault(part.units, []).append(name)
    if len(by_units) == 1:
        return parts
    found = "; ".join(f"{units} in {listing(names, 3)}" for units, names in by_units.items())
    if not all(units.is_abundance for units in by_units):
        raise InputError(
            f"The cohorts cannot be brought to one scale: {found}. If that was misjudged, say "
            "what they hold with --units, or in a manifest column 'units'."
        )
    notes.append(Note(f"The cohorts differ in units ({found}), so all are now fractions."))
    return {name: as_fractions(part) for name, part in parts.items()}


def _overlap_notes(
    parts: Mapping[str, Dataset], values: Mapping[str, Matrix], listed: np.ndarray,
    provenance: dict[str, Any],
) -> list[Note]:  # fmt: skip
    shared = int((listed == len(parts)).sum())
    first = next(iter(parts.values()))
    if not (listed > 1).any() or not (shared or first.units.is_abundance):
        examples = "; ".join(f"{name}: {listing(p.features[:1])}" for name, p in parts.items())
        raise InputError(
            f"The cohorts share no feature ({examples}). Give lineages with --taxonomy and merge "
            "at a --level that all have. Features that each cohort has of its own, such as "
            "assembled bins, can be a further block of the manifest."
        )
    text = f"{counted(shared, 'feature')} of {len(listed):,} are listed in every cohort"
    if not first.units.is_abundance:
        return [Note(f"{text}, and only those are used.")] if shared < len(listed) else []
    notes = []
    alone = {n: v.sum(axis=0)[listed == 1].sum() / (v.sum() or 1) for n, v in values.items()}
    worst = max(alone, key=alone.__getitem__)
    databases = {table["database"] for table in provenance["tables"].values()} - {None}
    if len(databases) > 1 or alone[worst] > 0.1:
        differ = f"The databases differ ({listing(sorted(databases))}). " * (len(databases) > 1)
        notes.append(Note(
            f"{differ}{text}, and {alone[worst]:.0%} of {worst}'s abundance is in features that "
            "no other lists. Differing names can pass for biology; --synonyms or a coarser "
            "--level may help.", warning=True,
        ))  # fmt: skip
    elif shared < len(listed):
        notes.append(Note(f"{text}; the others count as zero where they are not listed."))
    if all(any(map(is_numbered, part.features[:5])) for part in parts.values()):
        notes.append(Note(
            f"Numbered features such as {first.features[0]!r} are matched by number. That is "
            "right only if all cohorts were clustered together.", warning=True,
        ))  # fmt: skip
    return notes


def _concatenated(datasets: list[Dataset], field: str, absent: float) -> np.ndarray | None:
    arrays = [getattr(dataset, field) for dataset in datasets]
    if all(array is None for array in arrays):
        return None
    pairs = zip(datasets, arrays, strict=True)
    return np.concatenate([np.full(len(d.samples), absent) if a is None else a for d, a in pairs])
