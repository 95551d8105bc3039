"""The people of a genotype file, as a frame with the columns ``id`` and ``family``."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crossbiome.data.sample_ids import match_ids, require_distinct
from crossbiome.errors import InputError, listing
from crossbiome.io.files import InputFile


def sample_frame(ids: Sequence[str], families: Sequence[str] | None, name: str) -> pd.DataFrame:
    """Ids that recur in other families become ``FAMILY_ID``."""
    if not len(ids):
        raise InputError(f"{name} lists no sample. Export the genotypes with their samples.")
    if families is not None and len(set(ids)) < len(ids):
        ids, families = [f"{f}_{i}" for f, i in zip(families, ids, strict=True)], None
    require_distinct(ids, name)
    return pd.DataFrame({"id": ids, "family": "" if families is None else families}, dtype=object)


def read_plink_samples(path: Path) -> pd.DataFrame:
    """A .fam or .psam file."""
    rows = [row for row in _rows(path) if not row[0].startswith("##")]
    first = [cell.upper() for cell in rows[0][:2]] if rows else [""]
    if first[0] == "#IID":
        return sample_frame([row[0] for row in rows[1:]], None, str(path))
    # R and pandas add a header to a .fam file that they rewrite.
    if first[0] == "#FID" or first in (["FID", "IID"], ["V1", "V2"]):
        rows = rows[1:]
    return _from_two_columns(rows, path)


def read_oxford_samples(path: Path) -> pd.DataFrame:
    """A .sample file. Its second line gives the columns' types, of which 0 marks an id."""
    rows = _rows(path)
    if len(rows) < 2 or rows[1][0] != "0":
        raise InputError(
            f"{path} is no Oxford sample file, whose second line gives the columns' types, as in "
            "'0 0 0'. Export it again."
        )
    if rows[1][1:2] == ["0"] and rows[0][1].casefold() != "missing":
        return _from_two_columns(rows[2:], path)
    return sample_frame([row[0] for row in rows[2:]], None, str(path))


def _rows(path: Path) -> list[list[str]]:
    return [row for line in InputFile.at(path).lines() if (row := line.split())]


def _from_two_columns(rows: list[list[str]], path: Path) -> pd.DataFrame:
    if short := [row[0] for row in rows if len(row) < 2]:
        raise InputError(
            f"{path}: the line of {listing(short, 3)} lacks a family id or a sample id. Copy or "
            "export the file again."
        )
    return sample_frame([row[1] for row in rows], [row[0] for row in rows], str(path))


def find_people(ids: Sequence[str], samples: pd.DataFrame) -> np.ndarray:
    """Each id's row of ``samples``, or -1, under the spelling that finds most people.

    PLINK joins the family and the id by an underscore when it exports to VCF or BGEN.
    """
    joined = samples["family"] + "_" + samples["id"]
    parted = samples["id"].str.replace(r"^(?:(.+)_\1|[^_]+_(.+))$", r"\1\2", regex=True)
    distinct, place = np.unique(np.asarray(ids, dtype=object), return_inverse=True)
    best = np.full(len(distinct), -1)
    for spelling in (samples["id"], parted, joined):
        if (best < 0).any() and spelling.is_unique:
            found = _matches(distinct.tolist(), spelling.tolist())
            best = found if (found >= 0).sum() > (best >= 0).sum() else best
    return best[place]


def _matches(ids: list[str], known: list[str]) -> np.ndarray:
    """Where both sides have kept some leading zeros, 007 and 7 are two people."""
    found, causes = match_ids(ids, known)
    if any(re.fullmatch(r"0\d+", name) for name in set(ids).intersection(known)):
        inexact = (row for rows in causes.values() for row in rows)
        found[[row for row in inexact if ids[row].isdigit() and known[found[row]].isdigit()]] = -1
    return found
