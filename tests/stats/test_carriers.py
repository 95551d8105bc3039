import numpy as np
from scipy import special

from crossbiome.stats.carriers import CarrierLaw
from crossbiome.stats.quadratic_forms import ratio_deviates


def test_the_tail_of_four_carriers_is_that_of_shuffles():
    rng, people, carriers = np.random.default_rng(0), 120, 4
    points, centring = rng.lognormal(size=(people, 10)), np.eye(people) - 1 / people
    inner = centring @ points @ points.T @ centring
    inner = centring @ (inner - np.diag(inner.diagonal())) @ centring
    values = np.linalg.eigvalsh(inner)
    ratios, deviates = ratio_deviates(values[np.argsort(np.abs(values))[1:]])
    sets = np.sort(rng.integers(people, size=(300_000, carriers)))
    sets = sets[np.diff(sets).all(axis=1)]
    share, sums = carriers / people, inner[sets[:, :, None], sets[:, None]].sum(axis=(1, 2))
    normal = np.interp(sums / (carriers * (1 - share)), ratios, deviates)
    skew = np.full(len(normal), (1 - 2 * share) / np.sqrt(share * (1 - share)))
    corrected = CarrierLaw(inner, ratios, deviates, 1).corrected(normal, skew)
    level, expected = -special.ndtri(2e-4), 2e-4 * len(sets)
    assert (normal > level).sum() > 3 * expected
    assert expected / 2 < (corrected > level).sum() < 1.5 * expected
