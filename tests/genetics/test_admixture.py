import numpy as np
import pandas as pd
import pytest

from crossbiome import InputError
from crossbiome.commands.ancestry.fitting import Admixture
from crossbiome.commands.ancestry.labels import differentiation, name_ancestries
from crossbiome.commands.ancestry.options import candidate_ks
from crossbiome.execution.threads import limit_threads
from crossbiome.genetics.components import principal_components
from crossbiome.simulate.genotypes import SimulatedGenotypes


def fitted(calls, k, **options):
    return Admixture(calls).fit(k, principal_components(calls, max(k - 1, 1)), **options)


def log_likelihood(calls, proportions, frequencies):
    share = frequencies.astype(float) @ proportions.T
    return (calls * np.log(share) + (2 - calls) * np.log1p(-share))[calls >= 0].sum()


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_the_fit_is_a_maximum_that_em_cannot_improve(k):
    calls = SimulatedGenotypes(131, 1003, missing_calls=0.05).calls(0)
    fit = fitted(calls, k)
    q, p = fit.proportions, fit.frequencies.astype(float)
    assert fit.converged
    assert q.sum(axis=1) == pytest.approx(1)
    assert fit.log_likelihood == pytest.approx(log_likelihood(calls, q, p), abs=0.02)
    effect, other = np.where(calls < 0, 0, calls), np.where(calls < 0, 0, 2 - calls)
    for _ in range(30):
        a, b = effect / (p @ q.T), other / (1 - p @ q.T)
        q, p = q * (a.T @ p + b.T @ (1 - p)), p * (a @ q) / (p * (a @ q) + (1 - p) * (b @ q))
        q, p = np.maximum(q / q.sum(axis=1, keepdims=True), 1e-5), np.clip(p, 1e-5, 1 - 1e-5)
        q /= q.sum(axis=1, keepdims=True)
    assert log_likelihood(calls, q, p) < fit.log_likelihood + 0.05


def test_a_likelihood_far_below_the_smallest_float_is_still_exact():
    calls = np.full((20_000, 3), 2, np.int8)
    found = Admixture(calls).log_likelihoods(np.full((3, 2), 0.5), np.full((20_000, 2), 1e-5))
    assert found == pytest.approx(40_000 * np.log(1e-5), rel=1e-6)


def test_projecting_the_fitted_samples_gives_their_proportions():
    calls = SimulatedGenotypes(100, 1500).calls(0)
    fit = fitted(calls, 3)
    placed = Admixture(calls[:, :9]).project(fit.frequencies)
    assert placed.proportions == pytest.approx(fit.proportions[:9], abs=1e-3)


def test_threads_change_nothing():
    calls, fits = SimulatedGenotypes(1100, 2048).calls(0), []
    for threads in (1, 3):
        with limit_threads(threads):
            fits.append(fitted(calls, 3))
    assert np.array_equal(fits[0].proportions, fits[1].proportions)


def test_more_starts_never_lose_and_sometimes_gain():
    gains = [
        fitted(calls, 4, starts=5).log_likelihood - fitted(calls, 4).log_likelihood
        for calls in np.split(SimulatedGenotypes(60, 2000, populations=1).calls(0), 8)
    ]
    assert min(gains) >= 0
    assert max(gains) > 1


def test_ancestries_take_the_names_of_groups_and_stay_distinct():
    shares = pd.DataFrame(
        [[0.3, 0.6, 0.1, 0, 0], [0, 0, 0.1, 0.9, 0], [0, 0, 0.1, 0, 0.9], [0, 0, 1, 0, 0]]
    )
    names = name_ancestries(shares, pd.Series(["N. European", "1", "Māori"]))
    assert names.str.removeprefix("ancestry_").to_dict() == {
        3: "1",
        4: "Māori",
        1: "N_European_1",
        0: "N_European_2",
        2: "2",
    }


def test_fst_recovers_the_drift():
    model = SimulatedGenotypes(variants=2048, fst=0.08, spectrum="uniform", min_maf=0.05)
    fst = differentiation(pd.DataFrame(model.frequencies(0), columns=list("abc")))
    assert fst.iloc[0, 1:].tolist() == pytest.approx([0, 0.08, 0.08], abs=0.008)


@pytest.mark.parametrize("k", ["2-4", "4,2, 3", "2..4", "2:4", [2, 3, 4], range(2, 5), "2,3-4"])
def test_ways_to_write_several_k(k):
    assert candidate_ks(k) == [2, 3, 4]


@pytest.mark.parametrize("k", [0, -2, 2.5, "five", "1-999999999"])
def test_impossible_k(k):
    with pytest.raises(InputError, match="--k takes"):
        candidate_ks(k)


def test_rounding_does_not_keep_a_settled_fit_going():
    for seed in range(12):
        calls = SimulatedGenotypes(2000, 200, 1, spectrum="uniform", seed=seed).calls(0)
        assert fitted(calls, 1).rounds < 20
