import numpy as np
import pytest
from scipy import sparse

from crossbiome.data.units import mixed_units, recognise_units

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(300, (30, 40)) * (RANDOM.random((30, 40)) < 0.4).astype(float)
SHARES = COUNTS / COUNTS.sum(axis=1, keepdims=True)
PARTIAL = SHARES * np.geomspace(0.002, 1, 30)[:, None]
TABLES = [
    (COUNTS, "counts"),
    (SHARES, "fractions"),
    (SHARES.round(2), "fractions"),
    (PARTIAL, "fractions"),
    (SHARES * 100, "percent"),
    (PARTIAL * 100, "percent"),
    ((SHARES * 1e6), "amounts"),
    (COUNTS / 1.7, "amounts"),
    (np.log2(COUNTS + 50), "unbounded"),
    (SHARES - 0.01, "unbounded"),
]


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("values", "units"), TABLES)
def test_units_are_recognised_and_one_scale_is_not_taken_for_several(values, units, layout):
    assert recognise_units(layout(values)) == units
    assert mixed_units(layout(values)) is None


def test_the_unclassified_part_counts_towards_the_whole():
    assert recognise_units(SHARES / 2, np.full(30, 99.5)) == "percent"


def test_cohorts_in_different_units_are_told_apart():
    found = mixed_units(np.vstack([SHARES, SHARES * 100, COUNTS]))
    assert found.tolist() == ["fractions"] * 30 + ["percent"] * 30 + ["counts"] * 30
