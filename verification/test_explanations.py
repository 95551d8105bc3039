"""Tree SHAP against the shap package, on real profiles, whose trees are deep."""

import numpy as np
import pytest

import crossbiome
from crossbiome.models.explain.learners import explain_learner
from crossbiome.models.forest import ForestClassifier


@pytest.mark.parametrize("options", [{}, {"splitter": "random", "bootstrap": False}], ids=str)
def test_forests_agree_with_shap(shared, options):
    pytest.importorskip("shap")
    from tests.shap_reference import shap_explainer

    crc = shared("data/crc")
    dataset = crossbiome.load_dataset(crc / "abundance.tsv.gz", crc / "metadata.tsv")
    X, y = dataset.relative(), dataset.metadata["diagnosis"] == "CRC"
    forest = ForestClassifier(30, random_state=0, **options).fit(X[40:], y[40:])
    ours = explain_learner(forest, X[:40], {})
    theirs = shap_explainer(forest).shap_values(X[:40], check_additivity=False)
    # The eight-point integral is not exact on paths over more than 16 features.
    np.testing.assert_allclose(ours.terms, theirs, atol=1e-8)
    np.testing.assert_allclose(ours.total, forest.predict_proba(X[:40])[:, 1], atol=1e-8)
