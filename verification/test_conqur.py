"""ConQuR against the stored output of the original, and its quantile fits against quantreg."""

import numpy as np
import pandas as pd
import pytest

from crossbiome.preprocess.conqur import ConQuR
from crossbiome.stats.batch.conqur import TAUS
from crossbiome.stats.regression.quantile_regression import fit_quantiles


@pytest.fixture(scope="module")
def read(shared):
    return lambda name: pd.read_csv(shared(f"expected/conqur/{name}.tsv"), sep="\t", index_col=0)


def corrected(read, variant, seed=0):
    counts, sheet = read("input"), read("metadata")
    design = pd.get_dummies(
        sheet[["sex", "race", "age", "sbp"]], columns=["sex", "race"], drop_first=True
    )
    facts = {
        "cohort": sheet["batchid"],
        "covariates": None if variant == "simple" else design.to_numpy(float),
    }
    step = ConQuR("0", variant=variant, random_state=seed).fit(counts, **facts)
    return step.transform_counts(counts, **facts)


def agreement(ours, theirs):
    """The shares of cells that are equal, and within one count."""
    gaps = np.abs(np.asarray(ours) - np.asarray(theirs))
    return np.array([(gaps == 0).mean(), (gaps <= 1).mean()])


def test_default_is_as_close_to_the_original_as_that_is_to_itself(read):
    draws = read("default_draw1"), read("default_draw2")
    runs = [corrected(read, "default", seed) for seed in range(5)]
    found = np.mean([agreement(run, draw) for run in runs for draw in draws], axis=0)
    # The original's own figure comes from one pair of runs, and varies by about this much.
    assert (found > agreement(*draws) - 0.005).all()


def test_simple_matching_is_exact(read):
    np.testing.assert_array_equal(corrected(read, "simple"), read("simple_match"))


def test_libsize_agrees_in_most_cells(read):
    assert agreement(corrected(read, "libsize"), read("libsize"))[0] > 0.85


def test_quantile_fits_match_quantreg(run_r):
    rng = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [31, 57, 43])
    covariates = np.column_stack([rng.normal(size=(131, 2)), rng.random(131) < 0.4])
    y = rng.poisson(np.exp(2 + 0.5 * group + 0.4 * covariates[:, 0])) + rng.random(131)
    design = np.column_stack([np.eye(3)[group], covariates])
    expected = run_r(
        "coef(rq(y[[1]] ~ as.matrix(x) - 1, tau=taus[[1]]))", ["quantreg"], x=design, y=y, taus=TAUS
    ).to_numpy()
    found = fit_quantiles(y, group, 3, covariates, TAUS)

    def loss(coefficients):
        residuals = y[:, None] - design @ coefficients
        return (residuals * (TAUS - (residuals < 0))).sum(axis=0)

    np.testing.assert_allclose(loss(found), loss(expected), rtol=1e-9)
    # At a few quantiles, several solutions have the same loss.
    assert (np.abs(found - expected).max(axis=0) < 1e-7).mean() > 0.95
