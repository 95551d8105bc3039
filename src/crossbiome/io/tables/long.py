"""Tables with one row for each sample and feature, as phyloseq's psmelt writes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from crossbiome.data.units import dense_if_small
from crossbiome.errors import InputError
from crossbiome.io.delimited import Delimited
from crossbiome.io.headings import (
    letters,
    names_features,
    names_samples,
    names_taxon_ids,
    names_total,
)
from crossbiome.io.numbers import read_numbers
from crossbiome.io.tables.table import Facts, FileTable

_VALUES = ("abundance", "reads", "count", "counts", "relativeabundance", "value")
_COUNTS = ("reads", "readcount")


def long_columns(text: Delimited) -> tuple[int, int, int] | None:
    """The positions of the sample, the feature and the value, if the table is a long one."""
    header = text.header if len(text.header) < 500 else []
    sample = [p for p, h in enumerate(header) if names_samples(h) or h == "file"]
    feature = [p for p, h in enumerate(header) if names_features(h) and not names_taxon_ids(h)]
    value = [p for wanted in _VALUES for p, h in enumerate(header) if letters(h) == wanted]
    if not (sample and feature and value and text.probe):
        return None
    # A sample sheet may have such columns too, but it names each sample once.
    repeats = len({row[sample[0]] for row in text.probe}) < len(text.probe)
    return (sample[0], feature[0], value[0]) if repeats or header[value[0]] == "Abundance" else None


def read_long(
    text: Delimited, places: tuple[int, int, int], mark: str | None, keys: Sequence[int] = ()
) -> FileTable:
    """Pairs that are not listed are zero. Other columns may describe samples or features.

    ``keys`` are the columns that tell features apart, where their names alone may not.
    """
    frame = pd.DataFrame(text.rows(), dtype=object)
    sample, feature, value = places
    totals = [name for name in frame[sample].unique() if names_total(name)]
    frame = frame[~(frame[sample].isin([*totals, "", "-"]) & frame[feature].isin(["", "-"]))]
    keys = list(keys or [feature])
    if (twice := frame[frame.duplicated([sample, *keys])]).size:
        raise InputError(
            f"{text.name} lists {twice[feature].iloc[0]!r} twice for sample "
            f"{twice[sample].iloc[0]!r}. Keep one row for each sample and feature."
        )
    kind = "counts" if letters(text.header[value]) in _COUNTS else None
    numbers = read_numbers(text.name, frame[feature].tolist(), frame[value].tolist(), mark, kind)
    rows, samples = pd.factorize(frame[sample])
    columns = frame.groupby(keys, sort=False).ngroup().to_numpy()
    features = frame.drop_duplicates(keys)[feature]
    values = sparse.csr_array((numbers, (rows, columns)))
    values.eliminate_zeros()

    def constant(codes: np.ndarray) -> Facts:
        first = np.unique(codes, return_index=True)[1]
        others = ((h, frame[p].to_numpy()) for p, h in enumerate(text.header) if p not in places)
        return {h: list(c[first]) for h, c in others if h and (c[first][codes] == c).all()}

    return FileTable(
        name=text.name,
        format="long",
        values=dense_if_small(values),
        rows=list(samples),
        columns=list(features),
        row_facts=constant(rows),
        column_facts=constant(columns),
        corner=text.header[sample],
        samples_in="rows",
        naming="file" if text.header[sample] == "file" else "table",
    )
