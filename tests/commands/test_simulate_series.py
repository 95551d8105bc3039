import numpy as np
import pandas as pd
import pytest

import crossbiome
from crossbiome import InputError

SMALL = {"subjects": 40, "times": 50, "features": 12, "signals": 3}


def noise_of(data, features=None):
    features = data.abundance if features is None else features
    return data.metadata["response"] - features[data.truth["feature"]] @ data.truth["effect"].array


def test_the_response_follows_the_truth():
    data = crossbiome.simulate("series", **SMALL)
    assert data.abundance.shape == (2000, 13) and data.truth["effect"].abs().tolist() == [10] * 3
    assert noise_of(data).std() == pytest.approx(1, abs=0.06)
    assert abs(noise_of(data).autocorr()) < 0.08
    slow = crossbiome.simulate("series", noise_memory=0.8, **SMALL)
    assert noise_of(slow).autocorr() == pytest.approx(0.8, abs=0.06)
    assert noise_of(crossbiome.simulate("series", confounded=True, **SMALL)).std() > 1.15


def test_nonlinear_designs():
    data = crossbiome.simulate(
        "series", factor_model="logistic", link="nonlinear", amplitude=0.5, **SMALL
    )
    index = data.metadata["response"] - noise_of(data)
    noise = data.metadata["response"] - np.sin(index) * np.exp(index)
    assert noise.std() == pytest.approx(1, abs=0.06)
    assert crossbiome.simulate("series", binary=True, **SMALL).metadata["response"].mean() == 0.5


def test_signals_are_planted_on_a_tables_log_ratios(cli, tmp_path):
    counts = np.random.default_rng(0).poisson(3, (300, 6))
    table = pd.DataFrame(counts, columns=[f"g__Genus{n}" for n in range(6)])
    table.insert(0, "day", np.arange(300) % 30)
    table.insert(0, "subject", [f"m{n // 30}" for n in range(300)])
    table.to_csv(tmp_path / "long.csv", index=False)
    status, out, _ = cli(
        "simulate", "series", tmp_path / "long.csv", "--subject", "subject", "--time", "day",
        "--signals", 2, "--amplitude", 4, "--out", tmp_path / "out",
    )  # fmt: skip
    assert status == 0 and "300 samples of 10 subjects" in out
    data = crossbiome.load_result(tmp_path / "out")
    features = data.abundance.drop(columns="sample_id")
    np.testing.assert_allclose(features.sum(axis=1), 0, atol=1e-4)
    standard = (features - features.mean()) / features.std()
    assert noise_of(data, standard).std() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signals": 501}, "--signals"),
        ({"times": 10**9}, "at most"),
        ({"noise_memory": 1}, "--noise-memory"),
        ({"link": "cubic"}, "Unknown --link"),
        ({"time": "day"}, "--time describes a TABLE"),
    ],
)
def test_bad_designs(options, message):
    with pytest.raises(InputError, match=message):
        crossbiome.simulate("series", **options)
