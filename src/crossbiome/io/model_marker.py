"""Telling a model file from a table, without loading the libraries that a model needs."""

import zipfile
from pathlib import Path

MODEL_INDEX = "model.json"


def is_model_file(source: object) -> bool:
    if not isinstance(source, str | Path) or not Path(source).is_file():
        return False
    try:
        with zipfile.ZipFile(source) as archive:
            return MODEL_INDEX in archive.namelist()
    except (zipfile.BadZipFile, OSError):
        return False
