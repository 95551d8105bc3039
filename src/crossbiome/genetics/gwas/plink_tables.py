"""PLINK's phenotype files, as a scan's table or metadata."""

from collections.abc import Sequence

import pandas as pd

from crossbiome.data.columns import column, numbers
from crossbiome.data.errors import InputError, listing
from crossbiome.genetics.gwas.phenotypes import named_among
from crossbiome.io.covariate_files import Covariates, join_covariate_files
from crossbiome.io.delimited import Delimited
from crossbiome.io.files import InputFile
from crossbiome.io.load import Source
from crossbiome.io.sheets import text_sheet
from crossbiome.options import split_list


def is_plink(text: Delimited) -> bool:
    first = [heading.upper().lstrip("#") for heading in text.header[:2]]
    return first == ["FID", "IID"] or first[:1] == ["IID"]


def read_plink(source: Source, *, keep_family: bool = False) -> Covariates:
    """Read as a covariate file is, where -9 is missing and the pedigree is left out."""
    sheet = text_sheet(InputFile.at(source))
    ids = pd.Index(sheet.columns[heading := sheet.heading("IID", "")], name="IID", dtype=object)
    read = join_covariate_files(pd.DataFrame(index=ids), source)
    if keep_family and (first := next(iter(sheet.columns))) != heading:
        read.metadata["FID"] = sheet.columns[first]
    return read


def complete_rows(
    frame: pd.DataFrame, uses: Sequence[str], features: list[str] | str | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns that are asked for, in the people who have every feature; and the others."""
    used = {name.casefold() for name in uses}
    facts = [name for name in frame if name.casefold() in used]
    parsed = {name: numbers(column(frame, name, "TABLE")) for name in frame if name not in facts}
    facts += [name for name, own in parsed.items() if own is None]
    values = pd.DataFrame({name: own for name, own in parsed.items() if own is not None})
    if len(values.columns) == 0:
        raise InputError(f"The table has no column of numbers to test: {listing(frame.columns)}.")
    if chosen := split_list(features):
        values = values.loc[:, values.notna().all() | named_among(values.columns, chosen)]
    missing = values.isna()
    lacking = missing.any(axis=1)
    reasons = missing.idxmax(axis=1)[lacking] + " is missing"
    if lacking.all():
        raise InputError("Every sample lacks some feature. Choose the features with --features.")
    return pd.concat([frame[facts], values], axis=1)[~lacking], reasons.to_dict()
