"""The correction for depth and composition, alone and in the default test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from crossbiome import differential, load_dataset
from crossbiome.cohorts.depth import CohortDesign, correct_depth
from crossbiome.data.study import define_study
from crossbiome.stats.thinning import binomial_quantile, expected_after_thinning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CASE = np.arange(300) % 2 == 1
SHEET = pd.DataFrame({"group": np.where(CASE, "case", "control")}).rename("s{:03}".format)


def reads(kept=1.0, bloom=0.0):
    """Sparse counts in which cases have eight times t0, and a ``bloom`` of t1."""
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(np.linspace(0, -7, 150), 1.2, (300, 150))
    amounts[CASE, 0] *= 8
    amounts[CASE, 1] += bloom * amounts[CASE].sum(axis=1)
    depths = rng.lognormal(8, 0.3, 300) * np.where(CASE, kept, 1)
    counts = rng.poisson(amounts / amounts.sum(axis=1, keepdims=True) * depths[:, None])
    return pd.DataFrame(counts, SHEET.index).add_prefix("t")


def percent(counts):
    return 100 * counts.div(counts.sum(axis=1), axis=0)


def correction(table, **options):
    study = define_study(load_dataset(table, SHEET), outcome="group")
    case = SHEET.loc[study.dataset.samples, ["group"]].eq("case").to_numpy(dtype=float)
    return correct_depth(study, [CohortDesign(np.arange(300), 1 + 0 * case, case)], 0, **options)


@pytest.mark.parametrize("share", [0.05, 0.4, 0.9, 1])
def test_expectations_are_those_of_the_binomial_law(share):
    counts, kept = np.array([1, 2, 3, 7, 30, 400]), np.arange(1, 401)[:, None]
    chances = stats.binom.pmf(kept, counts, share)
    presence, logs = expected_after_thinning(counts[None], np.array([share]), np.array([True]))
    assert_allclose(presence[0], chances.sum(axis=0))
    assert_allclose(logs[0], (chances * np.log(kept)).sum(axis=0) / presence[0], atol=0.03)


def test_draws_are_quantiles_of_the_binomial_law():
    rng = np.random.default_rng(0)
    chance, counts, share = rng.random(2000), rng.integers(1, 90, 2000), rng.random(2000)
    assert_array_equal(
        binomial_quantile(chance, counts, share), stats.binom.ppf(chance, counts, share)
    )


@pytest.mark.parametrize(
    "table",
    [
        lambda: reads(bloom=1),
        lambda: reads(kept=1 / 3),
        lambda: percent(reads(kept=0.6, bloom=0.5)),
        lambda: percent(reads(kept=0.6)).round(3),
    ],
    ids=["bloom", "shallow", "percent", "rounded"],
)
def test_depth_and_blooms_make_no_markers(table):
    result = differential(table(), SHEET, outcome="group")
    rows = result.results.set_index("feature")
    assert rows.loc["t0", "ci_low"] < 3 < rows.loc["t0", "ci_high"]
    assert rows["significant"].drop(["t0", "t1"]).sum() <= 1
    assert ((rows["ci_low"] < 0) & (rows["ci_high"] > 0)).sum() > 0.9 * rows["p"].count()


def test_neither_seed_nor_order_nor_percent_changes_the_result():
    counts = reads(kept=0.5)
    first = differential(counts, SHEET, outcome="group").results
    other = differential(percent(counts).iloc[::-1, ::-1], SHEET, outcome="group", seed=5).results
    assert first["feature"].equals(other["feature"])
    assert_allclose(first[["effect", "p"]], other[["effect", "p"]], rtol=1e-6)


def test_only_the_correction_for_composition_undoes_a_bloom():
    counts = reads(bloom=1)
    assert correction(counts).shares.min() < 0.5
    assert not correction(counts, composition=False).needed


def test_a_table_without_absences_is_not_thinned():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(sigma=np.where(CASE, 2, 1)[:, None], size=(300, 40))
    assert (
        correction(percent(pd.DataFrame(amounts, SHEET.index).add_prefix("t"))).shares == 1
    ).all()


def test_draws_follow_names_and_average_to_the_expectation():
    counts = reads(kept=0.5)
    depth = correction(counts)
    turned = correction(counts.iloc[::-1, ::-1]).corrected().table
    assert turned.loc[counts.index, counts.columns].equals(depth.corrected().table)
    seen = np.mean([depth.corrected(draw, 10).table > 0 for draw in range(10)], axis=0)
    assert_allclose(seen, depth.expected(np.arange(300), counts.to_numpy())[0], atol=0.1)


def test_groups_that_share_no_features_differ_both_ways():
    counts = reads()
    counts.iloc[CASE, 0::3] = counts.iloc[~CASE, 1::3] = counts.iloc[~CASE, 2::3] = 0
    rows = differential(counts, SHEET, outcome="group").results.set_index("feature")
    assert rows.loc[counts.columns[:60], "significant"].all()
    assert_array_equal(rows.loc[counts.columns[:60], "effect"] < 0, np.arange(60) % 3 == 0)
