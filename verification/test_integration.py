"""Rank aggregation against RobustRankAggreg, and regression weights against R's nnls."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from crossbiome.stats.ensemble_weights import training_weights
from crossbiome.stats.rank_aggregation import aggregate_ranks
from tests.published_ranks import published_scores

NAMES = {"mean": "mean", "geometric": "geom.mean", "stuart": "stuart", "rra": "RRA"}


@pytest.mark.parametrize("method", NAMES)
def test_stored_scores_of_robustrankaggreg(shared, method):
    table = pd.read_csv(shared("expected/rankaggreg/scores.tsv"), sep="\t")
    predictions, expected = table.filter(regex=r"^p\d").to_numpy(), table[NAMES[method]].to_numpy()
    assert_allclose(published_scores(predictions, method), expected, rtol=1e-8)
    score = aggregate_ranks(predictions, method)
    assert (score[:, None] > score)[expected[:, None] < expected].all()


@pytest.mark.parametrize("models", [2, 9])
def test_scores_agree_with_aggregateranks(run_r, models):
    rng = np.random.default_rng(models)
    predictions = (rng.normal(size=(70, 1)) + rng.normal(size=(70, models))).round(1)
    expected = run_r(
        """r <- apply(-as.matrix(p), 2, rank, ties.method = "min") / nrow(p)
           sapply(c("mean", "geom.mean", "stuart", "RRA"), function(method) with(
             aggregateRanks(rmat = r, method = method), Score[match(rownames(r), Name)]))""",
        packages=["RobustRankAggreg"],
        p=predictions,
    )
    for method, name in NAMES.items():
        assert_allclose(published_scores(predictions, method), expected[name], rtol=1e-7)


def test_regression_weights_agree_with_nnls(run_r):
    rng = np.random.default_rng(0)
    y, cohort = rng.integers(2, size=120), np.repeat([0, 1, 2], [20, 40, 60])
    predictions = (y[:, None] * [0.4, 0.2, -0.2] + rng.random((120, 3)) * 0.6).clip(0, 1)
    expected = run_r(
        """fit <- function(rows) nnls(as.matrix(p[rows, ]), d$y[rows])$x
           a <- rowSums(sapply(0:2, function(k) sum(d$cohort == k) * fit(d$cohort == k)))
           cbind("reg-a" = prop.table(a), "reg-s" = prop.table(fit(TRUE)))""",
        packages=["nnls"],
        p=predictions,
        d={"y": y, "cohort": cohort},
    )
    for method, weights in expected.items():
        ours = training_weights(method, predictions, y, cohort, "binary")
        assert_allclose(ours, weights, atol=1e-9)
