"""The lasso against glmnet. The other learners meet their originals in tests/models."""

import numpy as np
import pandas as pd
import pytest

from crossbiome.models.lasso import LassoClassifier, LassoRegressor
from crossbiome.preprocess.normalisers import LogStd


@pytest.mark.parametrize("C", [0.05, 1.0])
def test_lasso_matches_glmnet(run_r, shared, C):
    table = pd.read_csv(shared("data/crc/abundance.tsv.gz"), sep="\t", index_col=0) / 100
    sheet = pd.read_csv(shared("data/crc/metadata.tsv"), sep="\t", index_col=0).loc[table.index]
    X = LogStd().fit_transform(table.loc[:, (table > 0).mean() > 0.1])
    y = (sheet["diagnosis"] == "CRC").to_numpy(int)
    expected = run_r(
        f"as.matrix(coef(glmnet(as.matrix(x), y[[1]], 'binomial', lambda=1/({C}*nrow(x)), "
        "standardize=FALSE, thresh=1e-14)))",
        packages=["glmnet"], x=X, y=y,
    )  # fmt: skip
    model = LassoClassifier(C, tol=1e-4).fit(X, y)
    found = np.concatenate([model.intercept_, model.coef_[0]])
    np.testing.assert_allclose(found, expected.iloc[:, 0], rtol=0, atol=1e-4)


def test_lasso_of_three_classes_and_of_numbers_matches_glmnet(run_r):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 200))
    classes = (2 * X[:, :3] + rng.gumbel(size=(120, 3))).argmax(axis=1)
    values = 25 + 3 * X[:, 0] + rng.normal(size=120)
    expected = run_r(
        """x <- as.matrix(x)
        fit <- function(y, family, lambda) drop(predict(glmnet(
            x, y, family, lambda=lambda, standardize=FALSE, thresh=1e-14), x, type="response"))
        spread <- sqrt(mean((y[[2]] - mean(y[[2]]))^2))
        cbind(fit(y[[1]], "multinomial", 1 / 36), fit(y[[2]], "gaussian", spread / 36))""",
        packages=["glmnet"], x=X, y=np.column_stack([classes, values]),
    )  # fmt: skip
    chances = LassoClassifier(0.3, tol=1e-4).fit(X, classes).predict_proba(X)
    numbers = LassoRegressor(0.3, tol=1e-4).fit(X, values).predict(X)
    np.testing.assert_allclose(np.column_stack([chances, numbers]), expected, rtol=0, atol=1e-4)
