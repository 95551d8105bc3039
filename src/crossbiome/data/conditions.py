"""The conditions of ``--where``."""

import operator
import re

import numpy as np
import pandas as pd

from crossbiome.data.columns import column, fold, labels, numbers, tally
from crossbiome.data.errors import InputError
from crossbiome.options import split_list

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*?)\s*", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meets(metadata: pd.DataFrame, condition: str) -> np.ndarray:
    """Which samples meet a condition. A missing value meets ``!=`` and nothing else."""
    option = f"--where {condition!r}"
    parts = _CONDITION.fullmatch(condition)
    if parts is None or not parts[3]:
        raise InputError(f"{option} is no condition. Write it like 'age>=18' or 'country=FRA,DEU'.")
    name, sign, wanted = parts.groups()
    values = column(metadata, name, option)
    if sign in _COMPARISONS:
        parsed, limit = numbers(values), numbers(pd.Series([wanted]))
        if parsed is None or limit is None:
            raise InputError(
                f"{option} needs numbers on both sides; {name!r} holds {tally(values)}."
            )
        return _COMPARISONS[sign](parsed, limit[0]).to_numpy()
    listed = has_label(values, [part.strip("'\"") for part in split_list(wanted)], option)
    return ~listed if sign == "!=" else listed


def has_label(values: pd.Series, wanted: list[str], option: str) -> np.ndarray:
    """Which values are among ``wanted``. A label that never occurs is taken for a typing error."""
    folded = values.map(fold, na_action="ignore")
    for label in wanted:
        if not (folded == fold(label)).any():
            raise InputError(
                f"{option}: no sample has {label!r} in column {values.name!r}. "
                f"The values found are {tally(labels(values))}."
            )
    return folded.isin([fold(label) for label in wanted]).to_numpy()
