import gzip

import numpy as np
import pandas as pd
import pytest

from crossbiome.io.output import tidy
from crossbiome.io.output.tidy import read_tidy, tidy_text, write_tidy


def as_pandas(frame, separator="\t"):
    return frame.to_csv(sep=separator, index=False, lineterminator="\n")


def test_floats_are_spelt_as_pandas_spells_them(monkeypatch):
    monkeypatch.setattr(tidy, "_BLOCK_CELLS", 1000)
    random, powers = np.random.default_rng(0), 10.0 ** np.arange(-20, 25)
    spread = 10 ** random.uniform(-30, 30, 3000)
    values = np.concatenate(
        [spread, spread.round(), powers, np.nextafter(powers, 0), [np.inf, np.nan, 5e-324]]
    )
    frame = pd.DataFrame({"a": values, "b": -values, "n": range(len(values)), "c": values})
    assert tidy_text(frame.assign(id=frame["n"].astype(str))) == as_pandas(
        frame.assign(id=frame["n"])
    )


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    "cells",
    [
        [True, False],
        [True, None],
        [0.5, np.nan],
        ['a"b', "c,d\te\nf", "", None, "é"],
        [],
        pd.array([1, None], "Int64"),
        np.array([0.1, np.nan], "f4"),
        pd.Categorical(["a", None]),
        pd.to_datetime(["2020-01-01", None]),
    ],
)
def test_other_columns_are_spelt_as_pandas_spells_them(tmp_path, cells, alone):
    frame = pd.DataFrame({"a,b": cells} | ({} if alone else {"n": 1}))
    write_tidy(frame, tmp_path / "t.csv.gz")
    assert gzip.decompress((tmp_path / "t.csv.gz").read_bytes()).decode() == as_pandas(frame, ",")


@pytest.mark.parametrize(
    ("text", "cause"), [("id\tp\na\t0.12", "cut short"), ("id\tp\na\t0,12\n", "'p' holds text")]
)
def test_a_damaged_number_is_not_read(tmp_path, text, cause):
    (tmp_path / "t").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_tidy(tmp_path / "t", ["id"])
