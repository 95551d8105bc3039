"""The model file: a ZIP of ``model.json`` and NumPy arrays. Loading it runs none of its contents.

Each step is stored as its registry name, its parameters and its fitted attributes.
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossbiome.data.errors import InputError
from crossbiome.data.units import Units
from crossbiome.io.atomic import new_file
from crossbiome.models.expectation import Expectation
from crossbiome.models.model import Model
from crossbiome.models.part import Part
from crossbiome.models.pipeline import Pipeline
from crossbiome.models.recipe import Choice
from crossbiome.models.registry import build_step

FORMAT, FORMAT_VERSION = "crossbiome model", 1
LARGEST_UNPACKED = 8 << 30
_INDEX, _ARRAY = "model.json", "$array"


def save_model(model: Model, path: Path | str, *, force: bool = False) -> None:
    """Write the file, whole or not at all. The same model gives the same bytes."""
    expects = model.expects
    contents = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "record": model.record,
        "features": list(expects.taxonomy.index),
        "taxonomy": expects.taxonomy.to_dict("list"),
        "units": expects.units,
        "database": expects.database,
        "fill": expects.fill,
        "spread": expects.spread,
        "importance": model.shares,
        "columns": model.pipeline.columns,
        "steps": [
            vars(choice) | {"parameters": step.get_params(), "fitted": _fitted(step)}
            for choice, step in model.pipeline.steps
        ],
    }
    with new_file(Path(path), force=force) as staged, zipfile.ZipFile(staged, "w") as archive:

        def open_member(name: str) -> Any:
            member = zipfile.ZipInfo(name)
            member.compress_type = zipfile.ZIP_DEFLATED
            return archive.open(member, "w", force_zip64=True)

        def store(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value.item()
            name = f"arrays/{len(archive.namelist())}.npy"
            with open_member(name) as member:
                plain = value.astype(str) if value.dtype == object else value
                np.save(member, plain, allow_pickle=False)
            return {_ARRAY: name}

        text = json.dumps(contents, default=store)
        with open_member(_INDEX) as member:
            member.write(text.encode())


def _fitted(step: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(step).items() if _is_fitted_name(name)}


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def load_model(path: Path | str) -> Model:
    """Read a model file, and check that it can score."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Make one with crossbiome train.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
                raise ValueError(f"it unpacks to more than {LARGEST_UNPACKED >> 30} GiB")

            def restore(entry: dict[str, Any]) -> Any:
                if entry.keys() != {_ARRAY}:
                    return entry
                with archive.open(entry[_ARRAY]) as member:
                    array = np.load(member, allow_pickle=False)
                    member.read(1)  # the checksum is compared at the end
                    return array

            contents = json.loads(archive.read(_INDEX), object_hook=restore)
        if contents["format"] != FORMAT:
            raise ValueError("it is another kind of file")
        if contents["format_version"] <= FORMAT_VERSION:
            return _rebuild(contents)
    except (
        zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, TypeError,
        AttributeError, RuntimeError, MemoryError, ArithmeticError,
    ) as error:  # fmt: skip
        raise InputError(
            f"{path} is damaged, or is no crossbiome model ({error}). Copy it again, or train it "
            "again."
        ) from error
    raise InputError(f"{path} comes from a newer crossbiome. Upgrade to open it.")


def _rebuild(contents: dict[str, Any]) -> Model:
    steps = []
    for entry in contents["steps"]:
        step = build_step(entry["stage"], entry["name"], entry["parameters"])
        vars(step).update({k: v for k, v in entry["fitted"].items() if _is_fitted_name(k)})
        if hasattr(step, "check_state"):
            step.check_state()
        steps.append((Choice(entry["stage"], entry["name"], tuple(entry["settings"])), step))
    taxonomy = pd.DataFrame(contents["taxonomy"], index=contents["features"], dtype=object)
    fill, spread, shares = (contents[name] for name in ("fill", "spread", "importance"))
    if not fill.shape == spread.shape == shares.shape == (len(taxonomy),):
        raise ValueError("its arrays do not fit its features")
    expects = Expectation(taxonomy, Units(contents["units"]), contents["database"], fill, spread)
    model = Model(Pipeline(contents["columns"], tuple(steps)), expects, shares, contents["record"])
    # Scoring a made-up sample meets any other misfit now, where the message can name the file.
    trial = Part((fill + spread)[None, :] / len(fill), cohort=np.array([""], dtype=object))
    if not np.isfinite(model.pipeline.score(trial, adapt=False)).all():
        raise ValueError("it gives scores that are no numbers")
    repr(model)
    return model
