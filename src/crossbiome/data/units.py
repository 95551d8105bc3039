"""What the numbers in a table mean."""

from enum import StrEnum
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class Units(StrEnum):
    COUNTS = "counts"
    FRACTIONS = "fractions"
    PERCENT = "percent"
    AMOUNTS = "amounts"
    """Abundances on another scale, such as copies per million or reads per kilobase."""
    UNBOUNDED = "unbounded"
    """Values that are no shares of a whole, such as log expression. Zero is not absence."""

    @property
    def is_abundance(self) -> bool:
        return self is not Units.UNBOUNDED

    @property
    def whole(self) -> float | None:
        """What a complete sample sums to, where the units fix that."""
        return {Units.FRACTIONS: 1.0, Units.PERCENT: 100.0}.get(self)


def recognise_units(values: Matrix) -> Units:
    """The units that a samples x features matrix appears to be in."""
    stored = values.data if isinstance(values, sparse.csr_array) else values
    if (stored < 0).any():
        return Units.UNBOUNDED
    largest_total = values.sum(axis=1).max()
    if largest_total <= 1.01:
        return Units.FRACTIONS
    if (stored == np.round(stored)).all():
        return Units.COUNTS
    if largest_total <= 101:
        return Units.PERCENT
    present = np.count_nonzero(stored) / (values.shape[0] * values.shape[1])
    return Units.UNBOUNDED if present > 0.9 else Units.AMOUNTS


def dense(values: Matrix) -> np.ndarray:
    return values.toarray() if isinstance(values, sparse.csr_array) else values


def scale_rows(values: Matrix, factors: np.ndarray) -> Matrix:
    """Each row times its factor; sparse stays sparse."""
    if isinstance(values, sparse.csr_array):
        return sparse.csr_array(sparse.diags_array(factors) @ values)
    return values * factors[:, None]
