"""A table for the analyses that need every value at once, such as distances."""

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.journal import Note
from crossbiome.data.units import Matrix, Units, dense
from crossbiome.errors import counted
from crossbiome.stats.differential.maaslin2 import rescale
from crossbiome.stats.missing import filled, has_missing, missing_counts

LOGS = "log2 concentrations, with half a feature's least value where it was not detected"


def complete(values: Matrix, units: Units) -> Matrix:
    """With each feature's median where it is missing, and concentrations as `LOGS`.

    Without logarithms, the few features with the largest numbers would decide everything.
    """
    values = filled(values)
    return rescale(dense(values), "log") if units is Units.CONCENTRATIONS else values


def missing_notes(table: Dataset | Matrix, remedy: str) -> list[Note]:
    """How many values are missing, if any, and the sentence that says what was done about it."""
    values = table.values if isinstance(table, Dataset) else table
    if not has_missing(values):
        return []
    counts = missing_counts(values)
    share = counts.sum() / np.prod(values.shape)
    text = (
        f"Missing in the samples used: {counted(int(counts.sum()), 'value')} ({share:.1%}) of "
        f"{counted(int((counts > 0).sum()), 'feature')}. {remedy}"
    )
    return [Note(text)]
