"""Formats that their own libraries read: BIOM, h5ad, Parquet, R data and workbooks."""

import csv
import io
import json
import warnings
from dataclasses import replace
from typing import Any

import pandas as pd

from crossbiome.data.errors import InputError
from crossbiome.io.files import InputFile, check_cells, library_errors
from crossbiome.io.frames import from_anndata, from_biom, index_columns, texts
from crossbiome.io.table import Table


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


def _as_sheet(name: str, rows: Any) -> InputFile:
    """Rows of typed cells as text, so that one reader finds titles, headers and faults in both."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(texts, rows))
    return InputFile.holding(name, text.getvalue().encode("utf-8-sig"))


def frame_as_sheet(name: str, frame: pd.DataFrame) -> InputFile:
    columns = [*index_columns(frame), *((h, texts(cells)) for h, cells in frame.items())]
    return _as_sheet(name, zip(*([heading, *cells] for heading, cells in columns), strict=True))


def workbook_sheets(file: InputFile) -> dict[str, InputFile]:
    """The visible sheets that hold anything."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    with (
        library_errors(file.name, "a workbook"),
        file.seekable() as stream,
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        workbook = CalamineWorkbook.from_filelike(stream)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                rows = workbook.get_sheet_by_name(about.name).to_python(skip_empty_area=False)
                if rows:
                    sheets[about.name] = _as_sheet(f"{file.name} [{about.name}]", rows)
    return sheets


def r_objects(file: InputFile) -> dict[str, InputFile]:
    """The matrices and data frames of an .rds or .RData file, and of lists or phyloseq in it."""
    import rdata
    from rdata.conversion import DEFAULT_CLASS_MAP

    classes = {**DEFAULT_CLASS_MAP, "sample_data": DEFAULT_CLASS_MAP["data.frame"]}
    with library_errors(file.name, "R data"), warnings.catch_warnings(action="ignore"):
        content = file.content()
        suffix = ".rda" if content.startswith(b"RD") else ".rds"
        frames = _r_frames("table", rdata.conversion.convert(
            rdata.parser.parse_data(content, extension=suffix), classes
        ))  # fmt: skip
    if not frames:
        raise InputError(
            f"{file.name} holds no data frame, and no matrix with row and column names. "
            "Save the table itself with saveRDS()."
        )
    return {
        name: frame_as_sheet(file.name if len(frames) == 1 else f"{file.name} [{name}]", frame)
        for name, frame in frames.items()
    }


def _r_frames(name: str, value: Any) -> dict[str, pd.DataFrame]:
    if isinstance(value, pd.DataFrame):
        return {name: value}
    if hasattr(value, "to_pandas"):
        matrix = value.ndim == 2 and len(value.coords) == 2
        return {name: value.to_pandas().rename_axis(index=None)} if matrix else {}
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    found: dict[str, pd.DataFrame] = {}
    for part, item in parts.items():
        found |= _r_frames(str(part), item)
    return found
