import numpy as np
import pytest
from scipy.spatial.distance import cdist

from crossbiome.stats import power_distances as module
from crossbiome.stats.power_distances import nearest, power_distances


@pytest.mark.parametrize(("power", "metric"), [(1, "cityblock"), (2, "sqeuclidean")])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("levels", [3, 1000])
def test_neighbours_are_exact_with_ties_and_far_from_the_origin(
    monkeypatch, power, metric, offset, levels
):
    monkeypatch.setattr(module, "_CELLS_PER_BLOCK", 1000)
    points = np.random.default_rng(0).integers(levels, size=(200, 7)) + float(offset)
    queries, stored = points[:50], points[50:]
    expected = cdist(queries, stored, metric)
    np.testing.assert_array_equal(np.vstack([*power_distances(queries, stored, power)]), expected)
    closest = np.sort(expected.argsort(axis=1, stable=True)[:, :9])
    np.testing.assert_array_equal(nearest(queries, stored, 9, power), closest)


@pytest.mark.parametrize("offset", [0, -3.5, 1e9])
@pytest.mark.parametrize("levels", [3, 1000])
def test_neighbours_are_exact_where_most_values_lie_at_a_floor(offset, levels):
    rng = np.random.default_rng(0)
    points = rng.integers(levels, size=(300, 41)) * (rng.random((300, 41)) < 0.1) + float(offset)
    points[[3, -1]] -= 2  # below the floor of the first stored samples, in every feature
    queries, stored = points[:50], points[50:]
    closest = np.sort(cdist(queries, stored, "sqeuclidean").argsort(axis=1, stable=True)[:, :9])
    np.testing.assert_array_equal(nearest(queries, stored, 9), closest)
