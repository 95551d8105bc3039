"""Joining the parts of several datasets, as merging cohorts and merging blocks both do."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.columns import fold
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import Matrix


def joint_provenance(parts: Mapping[str, Dataset]) -> dict[str, Any]:
    facts = ("format", "orientation", "level", "database")
    tables: dict[str, dict[str, Any]] = {
        name: {fact: part.provenance.get(fact) for fact in facts}
        | {"units": str(part.units), "samples": len(part.samples), "features": len(part.features)}
        for name, part in parts.items()
    }
    common = {
        fact: ", ".join(dict.fromkeys(t[fact] for t in tables.values() if t[fact])) or None
        for fact in facts
    }
    depths = [part.provenance["depth"] for part in parts.values() if "depth" in part.provenance]
    return common | {"tables": tables} | ({"depth": depths[0]} if depths else {})


def joined_values(matrices: list[Matrix], axis: int) -> Matrix:
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices, axis=axis)
    join = sparse.hstack if axis else sparse.vstack
    return sparse.csr_array(join([sparse.csr_array(matrix) for matrix in matrices]))


def spelt_alike(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Columns that differ between sheets only in letter case are one column."""
    spelling: dict[str, str] = {}
    renamed = []
    for frame in frames:
        folded = Counter(map(fold, frame.columns))
        names = [spelling.setdefault(fold(c), c) if folded[fold(c)] == 1 else c for c in frame]
        renamed.append(frame.set_axis(names, axis=1).rename_axis(frames[0].index.name))
    return renamed
