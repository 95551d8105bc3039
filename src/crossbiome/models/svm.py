"""A support vector machine with the Gaussian kernel, and probabilities from a single fit."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.svm import SVC

from crossbiome.data.units import Matrix, dense
from crossbiome.errors import InputError
from crossbiome.models.bases import BinaryClassifier
from crossbiome.preprocess.checks import check_number
from crossbiome.stats.power_distances import power_distances

MOST_SAMPLES = 20_000
_MOST_SPANNING = 2_000
# A constant added to the kernel stands for the unpenalised intercept.
_INTERCEPT_FREEDOM = 10.0
# Above the rounding of a single-precision kernel, so that repeated samples do no harm.
_JITTER = 1e-4
# Probabilities always rise with the decision value, so calibration never changes the ranking.
_LEAST_SLOPE = 0.1


class SvmClassifier(BinaryClassifier):
    """libsvm's C-SVC with the kernel ``exp(-gamma * |x - x'|^2)``.

    Probabilities are Platt's sigmoid of the decision value. It is fitted on the decision value
    that each training sample would get if it were left out, which is estimated without a refit.
    The fitted model holds the training samples that are support vectors.

    Parameters
    ----------
    C
        Cost of a margin violation.
    gamma
        ``"scale"`` is 1 / (features * variance of all values), as in scikit-learn.
    """

    default_normaliser = "log.std"

    def __init__(self, C: float = 1.0, *, gamma: float | str = "scale") -> None:
        self.C = C
        self.gamma = gamma

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        return {name: trial.suggest_float(name, 1e-3, 1e3, log=True) for name in ("C", "gamma")}

    def fit(self, X: Any, y: Any) -> Self:
        check_number(self, "C")
        if self.gamma != "scale":
            check_number(self, "gamma")
        X, case = self._training_data(X, y)
        if len(case) > MOST_SAMPLES:
            raise InputError(
                f"The SVM compares every pair of samples, so it takes at most {MOST_SAMPLES:,}, "
                f"not {len(case):,}. Choose another model."
            )
        X = dense(X)
        self.gamma_ = float(
            1 / (X.shape[1] * X.var() or 1) if self.gamma == "scale" else self.gamma
        )
        gram = _gram(X, self.gamma_)
        machine = SVC(C=self.C, kernel="precomputed", random_state=0).fit(gram, case)
        dual = np.zeros(len(case))
        dual[machine.support_] = machine.dual_coef_[0]

        self.support_vectors_, self.dual_coef_ = X[dual != 0], dual[dual != 0]
        self.intercept_ = float(machine.intercept_[0])
        left_out = gram @ dual + self.intercept_ - dual * _squared_spans(gram, dual, self.C)
        self.slope_, self.offset_ = _fit_sigmoid(left_out, case)
        return self

    def _log_odds(self, X: Matrix) -> np.ndarray:
        sums = [
            np.vecdot(np.exp(-self.gamma_ * distances), self.dual_coef_)
            for distances in power_distances(dense(X), self.support_vectors_, 2)
        ]
        return self.slope_ * (np.concatenate(sums) + self.intercept_) + self.offset_


def _gram(X: np.ndarray, gamma: float) -> np.ndarray:
    """The kernel of every pair. libsvm keeps it in single precision too."""
    points = (X - X.mean(axis=0)).astype(np.float32)
    exponent = points @ points.T
    halves = exponent.diagonal() / 2
    exponent -= halves
    exponent -= halves[:, None]
    exponent *= 2 * gamma
    # The lower bound avoids denormal numbers, which are slow.
    return np.exp(exponent.clip(-60, 0, out=exponent), out=exponent).astype(np.float64)


def _squared_spans(gram: np.ndarray, dual: np.ndarray, cost: float) -> np.ndarray:
    """Each support vector's squared distance from the hull of the others that lie on the margin.

    Leaving one out lowers its decision value by its dual coefficient times this, as long as
    the others keep their roles.
    """
    margin = np.flatnonzero((dual != 0) & (np.abs(dual) < cost))[:_MOST_SPANNING]
    if len(margin) < 2:
        similarity = gram.mean(axis=1)
        return 1 - 2 * similarity + similarity.mean()
    others = np.setdiff1d(np.flatnonzero(dual), margin)
    rows = gram[margin]
    among = rows[:, margin] + _INTERCEPT_FREEDOM + _JITTER * np.eye(len(margin))
    whitener, _ = lapack.dtrtri(cholesky(among, lower=True, check_finite=False), lower=True)
    projected = whitener @ (rows[:, others] + _INTERCEPT_FREEDOM)
    spans = np.zeros(len(dual))
    spans[margin] = 1 / np.square(whitener).sum(axis=0)
    spans[others] = 1 + _INTERCEPT_FREEDOM - np.square(projected).sum(axis=0)
    return spans


def _fit_sigmoid(decision: np.ndarray, case: np.ndarray) -> tuple[float, float]:
    """Slope and offset of the log odds. Labels are softened so that both stay finite."""
    cases = case.sum()
    target = np.where(case == 1, (cases + 1) / (cases + 2), 1 / (len(case) - cases + 2))
    design = np.column_stack([decision - decision.mean(), np.ones(len(case))])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ line
        return np.logaddexp(0, odds).sum() - target @ odds, (expit(odds) - target) @ design

    slope, level = minimize(loss, [1, 0], jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return float(slope), float(level - slope * decision.mean())
