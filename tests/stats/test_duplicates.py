import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from crossbiome.stats.duplicates import near_duplicates, nearest_neighbours


def counts(samples=120, features=200, concentration=30, depth=50_000, seed=0):
    generator = np.random.default_rng(seed)
    mean = generator.lognormal(0, 2, features)
    shares = generator.dirichlet(concentration * mean / mean.sum(), samples)
    return generator.multinomial(depth, shares).astype(float)


def found(values, **options):
    pairs = near_duplicates(values, **options)
    return set(zip(pairs["first"], pairs["second"], strict=True))


def with_copies(values, copies=5):
    noise = np.random.default_rng(1).lognormal(0, 0.03, values[:copies].shape)
    planted = {(row, len(values) + row) for row in range(copies)}
    return np.vstack([values, values[:copies] * noise]), planted


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_copies_are_found_in_any_units(container):
    values, planted = with_copies(counts())
    values[-5:] /= 500
    assert found(container(values)) == planted


def test_row_order_does_not_matter():
    values, planted = with_copies(counts())
    order = np.random.default_rng(2).permutation(len(values))
    assert {tuple(sorted(order[list(pair)])) for pair in found(values[order])} == planted


def test_copies_are_found_in_a_table_too_large_for_all_pairs():
    values, planted = with_copies(counts(samples=3500), copies=50)
    assert found(values) == planted


@pytest.mark.parametrize(
    "design",
    [
        {"concentration": 1e5},
        {"concentration": 0.3},
        {"features": 6},
        {"features": 12, "depth": 20},
    ],
    ids=["all alike", "one taxon dominates", "few features", "shallow"],
)
def test_look_alikes_are_not_copies(design):
    assert not found(counts(samples=600, **design), groups=np.arange(600))


def test_a_resequenced_sample_is_found_across_cohorts():
    values = counts(depth=10**6)
    again = np.random.default_rng(3).multinomial(5000, values[0] / 10**6)
    assert found(np.vstack([values, again]), groups=np.arange(121) == 120) == {(0, 120)}


def test_every_one_of_many_exact_copies_is_linked():
    values = counts()
    values[:9] = values[0]
    assert {row for pair in found(values) for row in pair} == set(range(9))


def test_unbounded_copies_are_found_and_an_outlying_pair_is_not():
    generator = np.random.default_rng(4)
    values = generator.normal(size=(200, 300))
    values[1] = values[0] + generator.normal(0, 0.05, 300)
    values[2:4] += generator.normal(0, 3, 300)
    values[:, 7] = 0.1
    assert found(values, abundances=False) == {(0, 1)}


@pytest.mark.filterwarnings("error")
def test_tiny_and_empty_tables():
    one = counts(samples=1)
    assert not found(one)
    assert not found(counts(samples=2))
    assert not found(np.zeros((4, 30)))
    assert found(np.vstack([one, one])) == {(0, 1)}


def test_neighbours_agree_with_all_pairs():
    points = np.random.default_rng(5).normal(size=(80, 6))
    neighbours, distances = nearest_neighbours(points, 3)
    full = cdist(points, points)
    assert (neighbours == full.argsort(axis=1)[:, 1:4]).all()
    np.testing.assert_allclose(distances, np.sort(full)[:, 1:4], rtol=1e-4)
