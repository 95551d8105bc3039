"""PLINK's phenotype files, as a scan's table or metadata."""

from collections.abc import Sequence

import pandas as pd

from crossbiome.commands.gwas.phenotypes import named_among
from crossbiome.data.columns import column, numbers
from crossbiome.errors import InputError, listing
from crossbiome.io.delimited import Delimited
from crossbiome.io.files import InputFile
from crossbiome.io.headings import is_fact
from crossbiome.io.sheets.covariate_files import Covariates, join_covariate_files
from crossbiome.io.sheets.sheet import text_sheet
from crossbiome.options.declaring import Source, split_list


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


def phenotypes_among(frame: pd.DataFrame, named: Sequence[str]) -> pd.DataFrame:
    """The columns of numbers, but for the ``named`` ones and for usual headings such as age.

    A file that has only usual headings holds them as its phenotypes.
    """
    parsed = {name: numbers(column(frame, name, "TABLE")) for name in frame}
    values = pd.DataFrame({name: own for name, own in parsed.items() if own is not None})
    folded = {name.casefold() for name in named}
    for facts in (folded, folded | {"none"}):
        if features := [name for name in values if not is_fact(name, facts)]:
            return values[features]
    raise InputError(f"The table has no column of numbers to test: {listing(frame.columns)}.")


def complete_rows(
    frame: pd.DataFrame, values: pd.DataFrame, features: list[str] | str | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The facts and the ``values`` asked for, in the people who have all those; and the others."""
    facts = frame.drop(columns=values.columns)
    if chosen := split_list(features):
        if wanted := [name for name in facts if name.casefold() in map(str.casefold, chosen)]:
            raise InputError(
                f"--features: {listing(wanted)} is read as metadata. If it holds numbers to test, "
                "give --metadata-columns none."
            )
        values = values.loc[:, values.notna().all() | named_among(values.columns, chosen)]
    missing = values.isna()
    lacking = missing.any(axis=1)
    reasons = missing.idxmax(axis=1)[lacking] + " is missing"
    if lacking.all():
        raise InputError("Every sample lacks some feature. Choose the features with --features.")
    return pd.concat([facts, values], axis=1)[~lacking], reasons.to_dict()
