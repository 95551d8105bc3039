"""A user's list of variant ids."""

import re
from pathlib import Path

import numpy as np

from crossbiome.data.journal import Note
from crossbiome.errors import InputError, counted, listing
from crossbiome.io.files import InputFile
from crossbiome.io.genotypes.collection import Genotypes

_CELL = re.compile(r'[^\s,;"]+')
_HEADINGS = frozenset({"id", "#id", "snp", "snps", "rsid", "variant", "variants", "variant_id"})


def listed_records(
    path: Path | str | None, genotypes: Genotypes
) -> tuple[np.ndarray | None, list[Note]]:
    """The records whose ids are in a list, or in a table such as a .bim file or hits.tsv."""
    if path is None:
        return None, []
    lines = (line for line in InputFile.at(path).lines() if not line.startswith("##"))
    rows = [cells for line in lines if (cells := _CELL.findall(line))]
    if ".bim" in Path(path).suffixes:
        rows.insert(0, ["chrom", "id"])
    headed = [place for row in rows[:1] for place, c in enumerate(row) if c.casefold() in _HEADINGS]
    if headed:
        names = {row[headed[0]] for row in rows[1:] if len(row) > headed[0]}
    else:
        names = {cell for row in rows for cell in row}
    variants = genotypes.find(names)
    if variants.empty:
        known = genotypes.variants(np.arange(min(3, genotypes.records)))["variant"]
        raise InputError(
            f"--variants: none of the ids in {path} ({listing(sorted(names), 3)}) is in the "
            f"genotypes, whose ids look like {listing(known)}."
        )
    absent = sorted(names.difference(variants["variant"]))
    text = f"The genotypes lack {counted(len(absent), 'id')} of {path} ({listing(absent, 3)})."
    return np.unique(variants["record"]), [Note(text, warning=True)] if absent else []
