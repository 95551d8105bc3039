"""Filters and normalisers against the stored output of SIAMCAT, which has 10 digits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from crossbiome.preprocess.filters import AbundanceFilter, PrevalenceFilter, VarianceFilter
from crossbiome.preprocess.normalisers import LogClr, LogStd, LogUnit, RankUnit, Std


@pytest.fixture
def read(shared):
    def table(name, index=0):
        return pd.read_csv(shared(f"expected/siamcat/{name}.tsv"), sep="\t", index_col=index)

    return table


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("abundance_0.001", AbundanceFilter(0.001)),
        ("prevalence_0.1", PrevalenceFilter(0.1)),
        ("variance_1e-06", VarianceFilter(1e-6)),
    ],
)
def test_filters_keep_the_same_features(read, name, step):
    kept = read("filter_kept")[name]
    assert set(step.fit(read("input").T).get_feature_names_out()) == set(kept.index[kept == 1])


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("rank.unit", RankUnit()),
        ("log.std", LogStd()),
        ("log.clr", LogClr()),
        ("std", Std()),
        ("log.unit_p2_m1", LogUnit()),
        ("log.unit_p2_m2", LogUnit(by="sample")),
    ],
)
def test_normalisers_agree_on_training_and_new_samples(read, name, step):
    expected = read("normalized_fit20_frozen6", [0, 1]).loc[name].T
    table = AbundanceFilter().set_output(transform="pandas").fit_transform(read("input").T)
    found = step.set_output(transform="pandas").fit(table[:20]).transform(table[:26])
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=0, check_names=False)


def test_the_table_shipped_with_siamcat_is_reproduced(read):
    found = make_pipeline(AbundanceFilter(), RankUnit()).fit_transform(read("input").T)
    np.testing.assert_allclose(found, read("shipped_abundance_rank.unit").T, rtol=1e-8)
