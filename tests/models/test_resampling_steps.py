"""A step that has only the documented ``fit_resample`` changes the training rows."""

import numpy as np
from sklearn.base import BaseEstimator

from crossbiome.models.pipeline.fitted import Fitter
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.recipe import Choice


class EveryOther(BaseEstimator):
    def fit(self, X, y):
        return self

    def fit_resample(self, X, y):
        return X[::2] + 0.01, y[::2]


def test_the_learner_gets_the_resampled_rows_with_their_cohorts(monkeypatch):
    monkeypatch.setattr(Choice, "build", lambda choice: EveryOther())
    X, cohort = np.arange(1.0, 17).reshape(8, 2), np.array(list("AAABBBCC"))
    part = Part(X, np.arange(8) // 4, cohort)
    pipeline, resampled = Fitter(part, 0).fit([Choice("resample", "every-other")])
    assert resampled.X.tolist() == (X[::2] + 0.01).tolist()
    assert (resampled.y.tolist(), resampled.cohort.tolist()) == ([0, 0, 1, 1], list("AABC"))
    assert pipeline.transform(part).X.tolist() == X.tolist()
