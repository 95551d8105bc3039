"""Cells that hold no plain measurement: empty ones, detection limits, codes and rounding noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from crossbiome.data.units import Matrix, Units, dense, infer_units
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.numbers import limit_value
from crossbiome.io.tables.table import Table

_MISSING_CODES = (-9, -99, -999, -9999, -99999)
_NOISE = 1e-9


def settle_gaps(
    table: Table, stated: Units | None, composition: bool | None, missing_is_zero: bool
) -> Table:
    """The table with finite values, or with NaN and its units where they allow missing values.

    Its values are changed in place. For ``composition``, see `infer_units`.
    """
    if 0 in table.values.shape:
        return table
    code = None
    if stated is not Units.UNBOUNDED and _lowest(table.values) < 0:
        table, code = _negatives(table, stated, composition)
    if table.limits:
        table = _limits(table, stated)
    stored = _stored(table.values)
    if np.isfinite(stored.sum()):
        return table
    if np.isinf(stored).any():
        place, value = _first(table, np.isinf)
        raise InputError(f"{place}: {value} is not a finite number. Correct the cell.")
    return _missing(table, stated, composition, missing_is_zero, code)


def _stored(values: Matrix) -> np.ndarray:
    return values.data if isinstance(values, sparse.csr_array) else values


def _lowest(values: Matrix) -> float:
    return float(np.fmin.reduce(_stored(values), axis=None, initial=0))


def _first(table: Table, test: Callable[[np.ndarray], np.ndarray]) -> tuple[str, float]:
    """The place and value of the first cell that passes a test."""
    for row, sample in enumerate(table.rows):
        cells = dense(table.values[[row]])[0]
        if (found := test(cells)).any():
            feature = table.columns[found.argmax()][-80:]
            return f"{table.name}, sample {sample!r}, feature {feature!r}", cells[found.argmax()]
    raise AssertionError


def _reading(table: Table, cells: str, how: str, why: str = "") -> Table:
    table = replace(table, gaps=(*table.gaps, f"{cells}, read as {how}"))
    return table.noting(f"In {table.name}, {cells} are read as {how}{why}.")


def _negatives(
    table: Table, stated: Units | None, composition: bool | None
) -> tuple[Table, float | None]:
    """Noise becomes 0, and a code such as -999 becomes NaN and is returned."""
    stored, low = _stored(table.values), _lowest(table.values)
    code = None
    if low in _MISSING_CODES:
        coded = stored == low
        if np.fmin.reduce(stored, axis=None, initial=0, where=~coded) > min(-_NOISE, low // 10 + 1):
            stored[coded] = np.nan
            code, low = low, _lowest(stored)
    negative = stored < 0
    count, size = np.count_nonzero(negative), np.prod(table.values.shape)
    noise = -low <= _NOISE * min(1, np.fmax.reduce(stored, axis=None))
    if count and (noise or (stated is Units.CONCENTRATIONS and count <= 0.2 * size)):
        stored[negative] = 0
        why = f", since they are only noise (down to {low:g})"
        return _reading(table, f"negative cells ({count:,})", "0", why), code
    if 0 < count <= max(size > 20, 0.02 * size) and composition is not False:
        rest = table.values.copy()
        np.fmax(_stored(rest), 0, out=_stored(rest))
        units = infer_units(rest, None, composition)
        closed = units.whole and np.median(rest.sum(axis=1)) > 0.95 * units.whole
        if closed or units is Units.COUNTS:
            place, value = _first(table, lambda cells: cells < 0)
            raise InputError(
                f"{place}: {value:g} is negative, in a table of {units}. Correct such cells "
                f"({count:,}), or give --units unbounded if the values can be negative."
            )
    return table, code


def _limits(table: Table, stated: Units | None) -> Table:
    """The readers give 0 for a value under its limit, and infinity for one over an unknown one."""
    below = [text for text in table.limits if limit_value(text) == 0]
    above = [text for text in table.limits if text not in below]
    if below and stated is None and _lowest(table.values) < 0:
        raise InputError(
            f"{table.name} has cells such as {below[0]!r} beside negative values, so 0 is not its "
            "lowest value. If those are noise around a blank, give --units concentrations. If the "
            "values are logarithms, put the logarithm of the limit in such cells."
        )
    if isinstance(table.values, np.ndarray) and above:
        over = np.isposinf(table.values)
        highest = np.fmax.reduce(table.values, axis=0, initial=np.nan, where=~over)
        np.copyto(table.values, highest, where=over)
    for texts, how in ((below, "0, not detected"), (above, "the limit, or the feature's highest")):
        if texts:
            count = sum(table.limits[text] for text in texts)
            table = _reading(table, f"cells such as {listing(sorted(texts)[:3])} ({count:,})", how)
    return table


def _missing(
    table: Table,
    stated: Units | None,
    composition: bool | None,
    missing_is_zero: bool,
    code: float | None,
) -> Table:
    stored = _stored(table.values)
    absent = np.isnan(stored)
    kinds = "empty and NA cells" if code is None else f"empty, NA and {code:g} cells"
    cells = f"{kinds} ({absent.sum():,})"
    lacking = np.isnan(table.values.sum(axis=1))
    stored[absent] = 0
    if missing_is_zero and code is not None:
        return _reading(table, cells, "0")
    if missing_is_zero:
        return replace(table, gaps=(*table.gaps, f"{cells}, read as 0"))
    units = stated or table.units or infer_units(table.values, None, composition)
    if units.is_abundance and (why := _why_absent(table, absent, lacking)):
        return _reading(table, cells, "0", f", since {why}")
    stored[absent] = np.nan
    if not units.is_abundance:
        why = "; if they mean that a feature was not detected, give --missing zero"
        return _measured(_reading(replace(table, units=units), cells, "missing", why))
    what = "empty or NA" if code is None else f"missing ({code:g} or empty)"
    raise InputError(
        f"{_first(table, np.isnan)[0]}: the cell is {what}, which {units} cannot be. If such "
        "cells mean that a feature was not found, give --missing zero; if this heading is no "
        "feature, name it in --metadata-columns; if the values are no parts of a whole, give "
        "--units concentrations."
    )


def _why_absent(table: Table, absent: np.ndarray, lacking: np.ndarray) -> str | None:
    """The evidence that missing cells are features that were not found, as after an outer join."""
    values = table.values
    if not isinstance(values, np.ndarray):
        return None
    totals = values.sum(axis=1)
    if any(np.allclose(totals[lacking], whole, rtol=1e-4) for whole in (1, 100)):
        return "their samples add up to the whole without them"
    if absent.mean() < 0.1 or ((values == 0) & ~absent).any():
        return None
    shares = any(0.9 * whole < totals.min() and totals.max() < 1.01 * whole for whole in (1, 100))
    counts = totals.min() > 105 and not (values % 1).any()
    if shares or counts or table.is_profile:
        return "it holds abundances, many such cells, and no zero"
    return None


def _measured(table: Table) -> Table:
    """Without the features and samples that have no value at all."""
    table = replace(table, values=dense(table.values))
    for kind in ("feature", "sample"):
        empty = np.asarray(np.isnan(table.values).all(axis=0))
        if empty.all():
            raise InputError(f"{table.name} holds no value: its cells are all empty or NA.")
        if names := [table.columns[position] for position in np.flatnonzero(empty)]:
            table = replace(table.take_columns(~empty), dropped=(*table.dropped, *names)).noting(
                f"Left out, since {table.name} has no value for them: "
                f"{counted(len(names), kind)} ({listing(names, 3)}).",
                warning=kind == "sample",
            )
        table = table.transposed()
    return table
