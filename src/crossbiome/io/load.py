"""From files, or objects in memory, to a Dataset."""

import hashlib
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.data.dataset import Dataset
from crossbiome.data.units import Units, recognise_units
from crossbiome.options import ReadOptions

Source = Any
"""A path, a DataFrame or a Dataset."""


def load_dataset(
    table: Source = None, metadata: Source = None, **options: Unpack[ReadOptions]
) -> Dataset:
    """Read a feature table and its sample sheet, and join them by sample id."""
    if isinstance(table, Dataset):
        return table
    inputs = {}

    def frame(source: Source, **settings: Any) -> pd.DataFrame:
        if isinstance(source, pd.DataFrame):
            return source
        inputs[Path(source).name] = hashlib.sha256(Path(source).read_bytes()).hexdigest()
        return pd.read_csv(source, sep="\t", index_col=0, **settings)

    features = frame(table, converters={0: str})
    sheet = features[[]] if metadata is None else frame(metadata, dtype=str)
    features = features.loc[features.index.intersection(sheet.index)]
    values = features.to_numpy(dtype=float)
    units = Units(options.get("units") or recognise_units(values))
    return Dataset(
        values, sheet.loc[features.index], pd.DataFrame(index=features.columns), units,
        provenance={"format": "table", "inputs": inputs},
    )  # fmt: skip
