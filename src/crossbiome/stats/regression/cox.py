"""Fits of the stratified Cox model: componentwise boosting, and non-negative coefficients."""

import math

import numpy as np
from scipy.optimize import minimize

from crossbiome.execution.kernel import kernel

# Keeps a coefficient finite when one column orders the events perfectly.
_RIDGE = 1e-3
# A risk further below the highest than this, in logs, would underflow.
_LOWEST = -600


class RiskSets:
    """Who is at risk at each time in each stratum. Methods take samples in the order ``order``."""

    def __init__(self, y: np.ndarray, stratum: np.ndarray, *, efron: bool = True) -> None:
        self.order = np.lexsort((-y[:, 0], stratum))
        time, stratum = y[self.order, 0], stratum[self.order]
        self.died = y[self.order, 1] == 1
        opens_stratum = np.r_[True, stratum[1:] != stratum[:-1]]
        starts = np.flatnonzero(opens_stratum | np.r_[True, time[1:] != time[:-1]])
        self._layout = (np.r_[starts, len(y)], opens_stratum[starts], efron)

    def likelihood(self, risk: np.ndarray) -> tuple[float, np.ndarray]:
        """The log partial likelihood and the martingale residuals. A risk of 0 omits a sample."""
        residuals = np.empty(len(risk))
        return _residuals(risk, self.died & (risk > 0), *self._layout, residuals), residuals

    def information(self, x: np.ndarray, risk: np.ndarray) -> float:
        return _information(x, risk, self.died & (risk > 0), *self._layout)


class CoxBooster:
    """Likelihood-based boosting of several models side by side, each on a subset of the samples.

    ``columns`` is features x samples and ``subsets`` models x samples, in the order of ``sets``.
    A step changes the one coefficient with the largest U^2 / (I + penalty) by U / (I + penalty),
    where U and I are its score and information, and the penalty is events * (1 / rate - 1).
    """

    def __init__(
        self, columns: np.ndarray, sets: RiskSets, subsets: np.ndarray, rate: float
    ) -> None:
        self.columns, self.sets, self.subsets = columns, sets, subsets
        self.penalty = (subsets & sets.died).sum(axis=1) * (1 / rate - 1)
        self.coef = np.zeros((len(subsets), len(columns)))
        self.log_risk = np.zeros(subsets.shape)

    def step(self) -> None:
        risks = np.multiply(_relative(self.log_risk), self.subsets, order="C")
        residuals = np.array([self.sets.likelihood(risk)[1] for risk in risks])
        for model, score in enumerate(np.vecdot(self.columns[:, None], residuals).T):
            best, gain, change = 0, 0.0, 0.0
            penalty, squares = self.penalty[model], np.square(score)
            # Information is never negative, so few features can beat the first that is tried.
            while squares[feature := int(squares.argmax())] > gain * penalty:
                curvature = penalty + self.sets.information(self.columns[feature], risks[model])
                if squares[feature] > gain * curvature:
                    best, gain = feature, squares[feature] / curvature
                    change = score[feature] / curvature
                squares[feature] = 0
            self.coef[model, best] += change
            self.log_risk[model] += change * self.columns[best]

    def held_out_likelihood(self) -> float:
        """What the samples outside each subset add to its model's log partial likelihood."""
        return sum(
            self.sets.likelihood(risk)[0] - self.sets.likelihood(risk * subset)[0]
            for risk, subset in zip(_relative(self.log_risk), self.subsets, strict=True)
        )


def non_negative_cox(X: np.ndarray, y: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """The coefficients, none below zero, that maximise the stratified partial likelihood."""
    sets = RiskSets(y, stratum)
    X = X[sets.order]

    def loss(coef: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood, residuals = sets.likelihood(_relative(X @ coef))
        return _RIDGE * coef @ coef / 2 - likelihood, _RIDGE * coef - residuals @ X

    bounds = [(0, None)] * X.shape[1]
    return minimize(loss, np.zeros(X.shape[1]), jac=True, bounds=bounds, tol=1e-12).x


def _relative(log_risk: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(log_risk - log_risk.max(axis=-1, keepdims=True), _LOWEST))


@kernel
def _residuals(
    risk: np.ndarray,
    died: np.ndarray,
    bounds: np.ndarray,
    opens_stratum: np.ndarray,
    efron: bool,
    residuals: np.ndarray,
) -> float:
    """Fills in the martingale residuals, and returns the log partial likelihood."""
    times = len(opens_stratum)
    hazard, spared = np.zeros(times), np.zeros(times)
    likelihood = at_risk = 0.0
    for t in range(times):
        at_risk = 0.0 if opens_stratum[t] else at_risk
        deaths, dying = 0, 0.0
        for i in range(bounds[t], bounds[t + 1]):
            at_risk += risk[i]
            if died[i]:
                deaths += 1
                dying += risk[i]
                likelihood += math.log(risk[i])
        for death in range(deaths):
            gone = death / deaths if efron else 0.0
            remaining = at_risk - gone * dying
            likelihood -= math.log(remaining)
            hazard[t] += 1 / remaining
            spared[t] += gone / remaining
    cumulative = 0.0
    for t in range(times - 1, -1, -1):
        cumulative += hazard[t]
        for i in range(bounds[t], bounds[t + 1]):
            residuals[i] = died[i] - risk[i] * (cumulative - died[i] * spared[t])
        cumulative = 0.0 if opens_stratum[t] else cumulative
    return likelihood


@kernel
def _information(
    x: np.ndarray,
    risk: np.ndarray,
    died: np.ndarray,
    bounds: np.ndarray,
    opens_stratum: np.ndarray,
    efron: bool,
) -> float:
    """The sum, over events, of the risk-weighted variance of ``x`` among those at risk."""
    total = s0 = s1 = s2 = 0.0
    for t in range(len(opens_stratum)):
        if opens_stratum[t]:
            s0 = s1 = s2 = 0.0
        deaths, d0, d1, d2 = 0, 0.0, 0.0, 0.0
        for i in range(bounds[t], bounds[t + 1]):
            first = risk[i] * x[i]
            s0, s1, s2 = s0 + risk[i], s1 + first, s2 + first * x[i]
            if died[i]:
                deaths, d0, d1, d2 = deaths + 1, d0 + risk[i], d1 + first, d2 + first * x[i]
        for death in range(deaths):
            gone = death / deaths if efron else 0.0
            remaining = s0 - gone * d0
            total += (s2 - gone * d2) / remaining - ((s1 - gone * d1) / remaining) ** 2
    return total
