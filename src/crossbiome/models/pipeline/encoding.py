"""Metadata columns as numbers, coded the same way in training and for new samples."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossbiome.data.columns import column, fold, labels, read_column, require_numbers, unit_of
from crossbiome.data.journal import noted
from crossbiome.data.quantities import common_unit, in_unit
from crossbiome.errors import InputError, listing

_MOST_LABELS = 100


@dataclass(frozen=True)
class Encoding:
    """For each column its labels, of which all but the first get an indicator; none for numbers."""

    levels: dict[str, list[str]]
    units: dict[str, str] = field(default_factory=dict)
    """Those of the columns of numbers, where the training sheet gave one."""

    @classmethod
    def of(cls, metadata: pd.DataFrame, names: list[str], option: str) -> Encoding:
        columns = {name: read_column(metadata, name, option) for name in names}
        levels = {
            name: [] if values.dtype == float else sorted(values.dropna().unique())
            for name, values in columns.items()
        }
        for name, own in levels.items():
            if len(own) > min(_MOST_LABELS, max(2, len(metadata) // 2)):
                raise InputError(
                    f"{option}: column {name!r} has {len(own):,} different labels, such as "
                    f"{listing(own[:3])}, which is too many to learn from. Group them."
                )
        units = {name: unit_of(metadata, name) for name, own in levels.items() if not own}
        return cls(levels, {name: unit for name, unit in units.items() if unit})

    @property
    def names(self) -> list[str]:
        """One for each coded column."""
        return [
            coded
            for name, levels in self.levels.items()
            for coded in ([f"{name} = {level}" for level in levels[1:]] if levels else [name])
        ]

    def encode(self, metadata: pd.DataFrame, option: str) -> np.ndarray:
        """Samples x coded columns; NaN where a value is missing."""
        coded = [np.empty((len(metadata), 0))]
        for name, levels in self.levels.items():
            values = column(metadata, name, option, keep=levels)
            if levels:
                known = {fold(level): code for code, level in enumerate(levels)}
                numbers = values.map(fold, na_action="ignore").map(known).to_numpy(dtype=float)
                read_column(metadata, name, option, labels)
            else:
                numbers = read_column(metadata, name, option, require_numbers).to_numpy()
                numbers = numbers * self._factor(name, unit_of(metadata, name), numbers, option)
            if len(odd := values[values.notna() & ~np.isfinite(numbers)]):
                raise InputError(
                    f"{option}: sample {odd.index[0]!r} has {odd.iloc[0]!r} in column {name!r}, "
                    f"where the model expects {listing(levels) if levels else 'a number'}."
                )
            block = numbers[:, None]
            if levels:
                block = np.where(np.isnan(block), np.nan, block == np.arange(1, len(levels)))
            coded.append(block)
        return np.hstack(coded)

    def _factor(self, name: str, unit: str, numbers: np.ndarray, option: str) -> float:
        """What turns a column's numbers into the unit of training."""
        if name not in self.units and unit not in ("", "years"):
            text = f"Column {name!r} is in {unit}, and the model knows no unit for it."
            noted(f"{text} Check that the training sheet's numbers meant the same.", warning=True)
        wanted = self.units.get(name, unit)
        # Numbers without a unit are taken to be in the model's, unless they may be fractions.
        if unit == wanted or (not unit and wanted != "%"):
            return 1
        largest = np.nanmax(np.abs(numbers), initial=0)
        if common_unit({"training": (1, wanted), "new": (largest, unit)}) is None:
            raise InputError(
                f"{option}: the model learnt column {name!r} in {wanted}, but here it is in "
                f"{unit or 'numbers up to 1'}. Write it in {wanted}, as in '1 {wanted}'."
            )
        if unit:
            noted(f"Column {name!r} is converted from {unit} to the model's {wanted}.")
        return in_unit((1, unit), wanted)
