import numpy as np
import pytest

from crossbiome.commands.gwas.dosages import TiledColumns, centre


@pytest.mark.parametrize(("people", "count"), [(30, 3), (64, 128), (65, 1), (333, 129), (640, 300)])
@pytest.mark.parametrize("fractions", [False, True])
def test_the_product_is_the_plain_one(people, count, fractions):
    random = np.random.default_rng(people)
    calls = random.binomial(2, np.linspace(0, 1, 40)[:, None], (40, people)).astype(np.int8)
    calls[random.random(calls.shape) < 0.05] = -9
    dosages = calls * np.float32(0.75) if fractions else calls
    columns = random.normal(size=(people, count))
    plain = np.ma.masked_less(dosages.astype(float), 0).anom(axis=1).filled(0) @ columns
    np.testing.assert_allclose(TiledColumns(columns).times(centre(dosages)), plain, atol=2e-4)
