"""Merging blocks: different kinds of feature on the same samples, side by side."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.joining import joined_values, joint_provenance, spelt_alike
from crossbiome.data.journal import Note
from crossbiome.data.levels import named_apart
from crossbiome.data.units import Units
from crossbiome.errors import InputError, counted, listing


def merge_blocks(blocks: Mapping[str, Dataset]) -> Dataset:
    """The samples that all blocks have, with each block relative to its own whole."""
    if len(blocks) == 1:
        return next(iter(blocks.values()))
    samples = reduce(lambda a, b: a[a.isin(b)], (block.samples for block in blocks.values()))
    if samples.empty:
        examples = "; ".join(f"{name}: {listing(b.samples[:2])}" for name, b in blocks.items())
        raise InputError(f"No sample is in every block ({examples}). Blocks need the same ids.")
    everyone = dict.fromkeys(sample for block in blocks.values() for sample in block.samples)
    left_out = {sample: why for block in blocks.values() for sample, why in block.left_out.items()}
    notes = [note for block in blocks.values() for note in block.notes]
    for name, block in blocks.items():
        have = set(block.samples)
        left_out |= {sample: f"is not in block {name}" for sample in everyone if sample not in have}
    if len(samples) < len(everyone):
        lost = counted(len(everyone) - len(samples), "sample")
        notes.append(Note(f"Left out for lack of one block or more: {lost}.", warning=True))
    parts = [block.take(block.samples.get_indexer(samples)) for block in blocks.values()]
    metadata, *others = spelt_alike([part.metadata for part in parts])
    for other in others:
        metadata = metadata.reindex(columns=metadata.columns.union(other.columns, sort=False))
        metadata = metadata.astype(object).where(metadata.notna(), other.reindex_like(metadata))
    abundances = all(part.units.is_abundance for part in parts)
    apart = [name for name, block in blocks.items() if block.provenance.get("cohorts_apart")]
    if apart:
        notes.append(Note(
            f"In block {listing(apart)}, each cohort has features of its own, which are zero in "
            "the others. They can be used within a cohort, but not across cohorts."
        ))  # fmt: skip
    aligned = dict(zip(blocks, parts, strict=True))
    comparable = {name: part.fingerprint() for name, part in aligned.items() if name not in apart}
    refined = abundances and comparable and (apart or any(part.finest for part in parts))
    return replace(
        _side_by_side(aligned), metadata=metadata.astype(object),
        provenance=joint_provenance(blocks) | {"blocks": list(blocks), "blocks_apart": apart},
        left_out=left_out, notes=tuple(dict.fromkeys(notes)),
        finest=_side_by_side(comparable) if refined else None,
    )  # fmt: skip


def _side_by_side(blocks: Mapping[str, Dataset]) -> Dataset:
    parts = list(blocks.values())
    taxonomy = pd.concat([block.taxonomy.assign(block=name) for name, block in blocks.items()])
    kinds = {Units.FRACTIONS if part.units.is_abundance else part.units for part in parts}
    return Dataset(
        values=joined_values([part.relative() for part in parts], axis=1),
        metadata=parts[0].metadata[[]],
        taxonomy=named_apart(taxonomy.fillna("")),
        units=kinds.pop() if len(kinds) == 1 else Units.UNBOUNDED,
    )
