"""What the numbers in a table mean."""

from enum import StrEnum
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array
LARGE = 50_000_000
"""From this many cells on, a matrix is not copied merely for a tidier layout."""


class Units(StrEnum):
    COUNTS = "counts"
    FRACTIONS = "fractions"
    PERCENT = "percent"
    AMOUNTS = "amounts"
    """Abundances on another scale, such as copies per million or reads per kilobase."""
    CONCENTRATIONS = "concentrations"
    """Measurements such as metabolites, never divided by their sum. Zero is "not detected"."""
    UNBOUNDED = "unbounded"
    """Values that are no shares of a whole, such as log expression. Zero is not absence."""

    @property
    def is_abundance(self) -> bool:
        return self not in (Units.CONCENTRATIONS, Units.UNBOUNDED)

    @property
    def whole(self) -> float | None:
        """What a complete sample sums to, where the units fix that."""
        return {Units.FRACTIONS: 1.0, Units.PERCENT: 100.0}.get(self)


def recognise_units(values: Matrix, unclassified: np.ndarray | None = None) -> Units:
    """The units that a samples x features matrix appears to be in."""
    if 0 not in values.shape and values.min() < 0:
        return Units.UNBOUNDED
    totals = sample_totals(values, unclassified)
    totals = totals[totals > 0]
    if not len(totals):
        return Units.COUNTS
    if _fits(totals, 1):
        return Units.FRACTIONS
    if whole_rows(values).all():
        rounded_percent = abs(totals - 100).max() <= 3 and (len(totals) > 1 or totals[0] == 100)
        return Units.PERCENT if rounded_percent else Units.COUNTS
    if _fits(totals, 100):
        return Units.PERCENT
    if unclassified is not None or (len(totals) > 1 and np.ptp(totals) < 1e-3 * totals.max()):
        return Units.AMOUNTS
    stored = stored_values(values)
    present = np.count_nonzero(stored) / (values.shape[0] * values.shape[1])
    logarithmic = stored.max() < 30 and present > 0.5
    return Units.UNBOUNDED if logarithmic or present > 0.98 else Units.AMOUNTS


def infer_units(values: Matrix, unclassified: np.ndarray | None, composition: bool | None) -> Units:
    """`recognise_units`, but nothing is taken for parts of a whole without evidence.

    ``composition`` is True where the format or the features' names say that the values are such
    parts, False where they say that they are not, and None where they say nothing.
    """
    units = recognise_units(values, unclassified)
    if composition or 0 in values.shape or (units is Units.UNBOUNDED and values.min() < 0):
        return units
    totals = sample_totals(values, unclassified)
    totals = totals[totals > 0]
    if not len(totals):
        return units
    whole, tolerance = (units.whole, 0.02) if units.whole else (totals.max(), 0.001)
    if len(totals) > 2 and np.allclose(totals, whole, rtol=tolerance):
        return units
    if composition is None:
        unproven = units is Units.AMOUNTS or (units is Units.PERCENT and totals.max() < 90)
        return Units.CONCENTRATIONS if unproven and not _come_from_reads(values) else units
    return Units.UNBOUNDED if _are_logarithms(values) else Units.CONCENTRATIONS


def _come_from_reads(values: Matrix) -> bool:
    """Whether most cells are zero, or each sample's counts were scaled by a factor of its own."""
    if (values != 0).sum() < values.shape[0] * values.shape[1] / 2:
        return True
    rows = np.argsort(values.sum(axis=1))[:: max(1, values.shape[0] // 20)]
    factors = set()
    for row in dense(values[rows]):
        levels = np.unique(np.append(row, 0))[:12]
        if len(levels) > 4:
            factor = np.diff(levels).min()
            reads = levels / factor
            if reads[1] < 5.5 and abs(reads - np.rint(reads)).max() < 0.05:
                factors.add(f"{factor:.3g}")
    # Rounding makes steps too, but they are whole multiples of one unit.
    scaled = np.array([float(factor) for factor in factors])
    steps = scaled / scaled.min(initial=np.inf)
    return len(factors) > len(rows) / 3 and not np.allclose(steps, np.rint(steps), atol=0.01)


def _are_logarithms(values: Matrix) -> bool:
    """Concentrations differ several times over between samples, and their logarithms do not."""
    if values.max() > 40 or values.shape[0] < 10:
        return False
    found = np.ma.masked_equal(dense(values), 0)
    return bool(np.ma.median(found) > 3 and np.ma.median(found.std(0) / found.mean(0)) < 0.15)


def sample_totals(values: Matrix, unclassified: np.ndarray | None) -> np.ndarray:
    return values.sum(axis=1) + (0 if unclassified is None else unclassified)


def _fits(totals: np.ndarray, whole: float) -> bool:
    """Rounding can lift some totals a little above the whole."""
    return bool(np.median(totals) <= 1.01 * whole and totals.max() <= 1.05 * whole)


def whole_rows(values: Matrix) -> np.ndarray:
    """Which samples hold only whole numbers. Row by row, which needs no second matrix."""
    if isinstance(values, sparse.csr_array):
        return abs(values - values.rint()).sum(axis=1) == 0
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        whole = np.ones(len(values), dtype=bool)
        for feature in values.T:
            whole &= feature == np.rint(feature)
        return whole
    return np.array([np.array_equal(row, np.rint(row)) for row in values])


def mixed_units(values: Matrix, unclassified: np.ndarray | None = None) -> np.ndarray | None:
    """Each sample's units, if a table plainly joins cohorts in different ones; otherwise None.

    Plainly means that some samples add up to nearly 1 or 100, and a wide gap parts them from the
    rest. Totals that merely vary are no such evidence.
    """
    if 0 in values.shape:
        return None
    totals = sample_totals(values, unclassified)
    band = np.digitize(totals, [1e-12, 1.05, 10, 105, 300])
    if np.isin(band, (2, 4)).mean() > 0.02 or len(set(band) & {1, 3, 5}) < 2 or values.min() < 0:
        return None
    whole = whole_rows(values)
    units = np.where(whole, Units.COUNTS.value, Units.AMOUNTS.value).astype(object)
    for member, share, total in ((band == 1, Units.FRACTIONS, 1), (band == 3, Units.PERCENT, 100)):
        if (member & ~whole).any():
            if totals[member].max() < 0.98 * total or np.median(totals[member]) < 0.7 * total:
                return None
            units[member] = share.value
    if (units == Units.PERCENT.value).any():
        units[(band == 2) & ~whole] = Units.PERCENT.value
    found = set(units[band > 0])
    return units if len(found) > 1 and found & {Units.FRACTIONS, Units.PERCENT} else None


def dense(values: Matrix) -> np.ndarray:
    return values.toarray() if isinstance(values, sparse.csr_array) else values


def without_zeros(values: Matrix) -> sparse.csr_array:
    """A sparse copy. SciPy converts a dense table by way of coordinates, several times slower."""
    if not isinstance(values, np.ndarray):
        table = sparse.csr_array(values, dtype=float, copy=True)
        table.eliminate_zeros()
        return table
    cells, (n, features) = np.flatnonzero(values != 0), values.shape
    rows, columns = np.divmod(cells, features)
    parts = values[rows, columns].astype(float), columns, np.searchsorted(rows, np.arange(n + 1))
    return sparse.csr_array(parts, values.shape)


def stored_values(values: Matrix) -> np.ndarray:
    """The cells that are held in memory, as a view: of a sparse matrix, those that are not zero."""
    return values.data if isinstance(values, sparse.csr_array) else values


def dense_if_small(values: sparse.csr_array) -> Matrix:
    return values.toarray() if np.prod(values.shape) < LARGE else values


def in_row_order(values: Matrix) -> Matrix:
    """A dense matrix with each row in one piece, unless it is too large to copy."""
    small = isinstance(values, np.ndarray) and values.size < LARGE
    return np.ascontiguousarray(values) if small else values


def compact(values: Matrix) -> Matrix:
    """A large table of mostly zeros as a sparse one, and any other as it is."""
    if not isinstance(values, np.ndarray) or values.size < LARGE:
        return values
    if np.count_nonzero(values) > values.size / 4:
        return values
    runs = np.array_split(values, min(len(values), values.size >> 20))
    return sparse.vstack([sparse.csr_array(run) for run in runs], format="csr")


def scale_rows(values: Matrix, factors: np.ndarray) -> Matrix:
    """Each row times its factor; sparse stays sparse."""
    if isinstance(values, sparse.csr_array):
        return sparse.csr_array(sparse.diags_array(factors) @ values)
    return values * factors[:, None]


def sum_columns(values: Matrix, targets: np.ndarray, width: int) -> Matrix:
    """Add each column to its target among ``width`` new ones; a target of -1 drops it."""
    kept = np.flatnonzero(targets >= 0)
    shape = (len(targets), width)
    pooling = sparse.csr_array((np.ones(len(kept)), (kept, targets[kept])), shape=shape)
    if isinstance(values, sparse.csr_array):
        return sparse.csr_array(values @ pooling)
    pooled = np.empty((len(values), width))
    for start in range(0, len(values), 256):  # SciPy copies what it multiplies
        pooled[start : start + 256] = values[start : start + 256] @ pooling
    return pooled
