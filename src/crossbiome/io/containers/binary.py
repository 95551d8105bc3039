"""Formats that their own libraries read: BIOM, h5ad and Parquet."""

import json
import warnings
from dataclasses import replace

import pandas as pd

from crossbiome.errors import InputError
from crossbiome.io.files import InputFile, check_cells, library_errors
from crossbiome.io.tables.frames import from_anndata, from_biom
from crossbiome.io.tables.table import Table


def read_biom_json(file: InputFile) -> Table:
    import biom

    with library_errors(file.name, "BIOM"):
        document = json.loads(file.content())
        return replace(from_biom(file.name, biom.Table.from_json(document)), format="biom-json")


def read_hdf5(file: InputFile, layer: str | None) -> Table:
    """BIOM 2 or h5ad."""
    import h5py

    with library_errors(file.name, "BIOM or h5ad"), file.on_disk() as path:
        with h5py.File(path) as store:
            store.visititems(lambda _, item: check_cells(file.name, getattr(item, "size", 0) or 0))
            if "observation" in store:
                import biom

                table = from_biom(file.name, biom.Table.from_hdf5(store))
                return replace(table, format="biom-hdf5")
            if "obs" not in store:
                raise InputError(f"{file.name} is an HDF5 file, but neither BIOM nor h5ad.")
        import anndata

        with warnings.catch_warnings(action="ignore"):  # about old layouts, which it still reads
            return from_anndata(file.name, anndata.read_h5ad(path), layer)


def read_parquet(file: InputFile) -> pd.DataFrame:
    from pyarrow import parquet

    with library_errors(file.name, "Parquet"), file.seekable() as stream:
        stored = parquet.ParquetFile(stream)
        check_cells(file.name, stored.metadata.num_rows * stored.metadata.num_columns)
        return stored.read(use_pandas_metadata=True).to_pandas()
