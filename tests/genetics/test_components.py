import numpy as np
import pytest

from crossbiome.execution.threads import limit_threads
from crossbiome.genetics.components import principal_components, project
from crossbiome.simulate.genotypes import SimulatedGenotypes


def simulated(people=300, variants=2000):
    return SimulatedGenotypes(people, variants, populations=4, missing_calls=0.02).calls(0)


def test_components_are_the_singular_vectors_of_the_standardised_calls():
    calls = simulated()
    calls[5], calls[6] = 2, -9
    values = np.ma.masked_less(calls, 0).astype(float)
    share = values.mean(axis=1)[:, None] / 2
    standard = ((values - 2 * share) / np.sqrt(2 * share * (1 - share))).filled(0)
    left, sizes, right = np.linalg.svd(standard, full_matrices=False)
    found = principal_components(calls, 6)
    signs = np.sign((found.loadings[:, :3] * left[:, :3]).sum(axis=0))
    assert found.loadings[:, :3] == pytest.approx(left[:, :3] * signs, abs=1e-4)
    scores = right[:3].T * sizes[:3] * signs / np.sqrt(len(calls))
    assert found.scores[:, :3] == pytest.approx(scores, abs=1e-4)
    assert found.shares == pytest.approx(sizes[:6] ** 2 / (sizes**2).sum(), rel=0.02)
    projected = project(calls[:, :7], found.loadings, found.frequencies)
    assert projected == pytest.approx(found.scores[:7], abs=1e-5)


@pytest.mark.parametrize(("people", "variants", "rank"), [(5, 500, 4), (200, 3, 3), (2, 50, 1)])
def test_there_are_no_more_components_than_the_rank(people, variants, rank):
    calls = np.random.default_rng(0).integers(3, size=(variants, people), dtype=np.int8)
    found = principal_components(calls, 10)
    assert found.scores.shape == (people, rank)
    assert found.shares.sum() == pytest.approx(1, abs=1e-4)


def test_threads_change_nothing():
    calls, scores = simulated(600), []
    for threads in (1, 3):
        with limit_threads(threads):
            scores.append(principal_components(calls, 5).scores)
    assert np.array_equal(*scores)
