"""QIIME 2 artifacts, whose semantic type says what their numbers are."""

import re
from dataclasses import replace

from crossbiome.data.units import Units, whole_rows
from crossbiome.errors import InputError
from crossbiome.io.containers.binary import read_hdf5
from crossbiome.io.files import InputFile
from crossbiome.io.tables.table import NotATable, Table

_AS_THEY_ARE = "They are used as they are, and never divided by their sum."
_NO_COUNTS = {
    "PresenceAbsence": (Units.UNBOUNDED, f"only 1 for present and 0 for absent. {_AS_THEY_ARE}"),
    "Composition": (
        Units.AMOUNTS,
        "counts whose zeros were replaced, so every feature seems present in every sample.",
    ),
    "Normalized": (Units.AMOUNTS, "normalised values, and no counts of reads."),
    "Balance": (Units.UNBOUNDED, f"log ratios. {_AS_THEY_ARE}"),
    "PercentileNormalized": (Units.UNBOUNDED, f"percentiles among controls. {_AS_THEY_ARE}"),
}


def is_artifact(members: dict[str, InputFile]) -> bool:
    return any(re.fullmatch(r"[^/]+/VERSION", path) for path in members)


def data_files(members: dict[str, InputFile]) -> dict[str, InputFile]:
    return {path: file for path, file in members.items() if re.match(r"[^/]+/data/", path)}


def _semantic_type(members: dict[str, InputFile]) -> str:
    """Such as ``FeatureTable[Frequency]``, without any properties that follow a ``%``."""
    for path, file in members.items():
        if re.fullmatch(r"[^/]+/metadata\.yaml", path):
            found = re.search(rb"^type: *['\"]?([\w\[\]]+)", file.head(), re.MULTILINE)
            return found[1].decode() if found else ""
    return ""


def read_artifact(name: str, members: dict[str, InputFile]) -> Table:
    kind = _semantic_type(members)
    content = kind.removeprefix("FeatureTable[").rstrip("]")
    tables = [file for path, file in data_files(members).items() if path.endswith(".biom")]
    if not tables or content == "Design":
        raise NotATable(
            f"{name} is a QIIME 2 artifact of type {kind or 'unknown'}, and no FeatureTable of "
            "abundances. A taxonomy goes with --taxonomy."
        )
    if len(tables) > 1:
        raise InputError(f"{name} holds {len(tables)} tables ({kind}). Give one FeatureTable.")
    table = replace(read_hdf5(tables[0], None), name=name, format="qiime2")
    if content == "Frequency":  # PICRUSt2 and others store fractional amounts under this type
        return replace(table, units=Units.COUNTS if whole_rows(table.values).all() else None)
    if content == "RelativeFrequency":  # percent is imported under this type too
        largest = table.values.sum(axis=0).max(initial=0)
        shares = Units.FRACTIONS if largest <= 1.05 else Units.PERCENT
        return replace(table, units=shares if largest <= 105 else Units.AMOUNTS)
    if not content:
        return table
    units, meaning = _NO_COUNTS.get(content, (Units.UNBOUNDED, f"no abundances. {_AS_THEY_ARE}"))
    return replace(table, units=units).noting(
        f"{name} is a {kind}: it holds {meaning} If it was made from a FeatureTable[Frequency], "
        "give that instead.",
        warning=content in ("PresenceAbsence", "Composition"),
    )
