"""L1-penalised logistic regression, by Newton steps that are solved by coordinate descent."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from crossbiome.execution.kernel import kernel

_MOST_NEWTON_STEPS = 200
_MOST_SWEEPS = 200
_MOST_HALVINGS = 30
# A quadratic model is solved only until its violation has fallen to this share.
_INNER_TOLERANCE = 0.1


@dataclass
class LogisticLasso:
    """Minimises the ``weight``-ed mean log loss + penalty * sum(|coef|).

    The intercept is not penalised. Each `solve` starts from the last solution, so a falling
    sequence of penalties is cheap.

    Attributes
    ----------
    columns
        Features x samples, in single precision, each feature centred.
    weight
        Sums to 1. Samples of weight 0 are held out, and still get their ``log_odds``.
    """

    columns: np.ndarray
    case: np.ndarray
    weight: np.ndarray

    def __post_init__(self) -> None:
        self.coef = np.zeros(len(self.columns))
        self.intercept = float(logit(self.weight @ self.case))
        self.log_odds = np.full(len(self.case), self.intercept)
        self.largest_penalty = float(np.abs(self.columns @ self._residual()).max())

    def losses(self) -> np.ndarray:
        """Each sample's log loss."""
        return _losses(self.log_odds, self.case)

    def solve(self, penalty: float, tolerance: float) -> None:
        """Stops when no gradient is further than ``tolerance * penalty`` from optimality."""
        for _ in range(_MOST_NEWTON_STEPS):
            residual = self._residual()
            pull = self.columns @ residual
            violation = np.where(
                self.coef == 0, np.abs(pull) - penalty, np.abs(pull - penalty * np.sign(self.coef))
            ).max()
            if violation <= tolerance * penalty:
                return
            active = np.flatnonzero((self.coef != 0) | (np.abs(pull) > penalty))
            if not self._newton_step(active, residual, penalty, violation * _INNER_TOLERANCE):
                return

    def _residual(self) -> np.ndarray:
        return (self.weight * (self.case - expit(self.log_odds))).astype(np.float32)

    def _newton_step(
        self, active: np.ndarray, residual: np.ndarray, penalty: float, enough: float
    ) -> bool:
        """Whether the objective could still be lowered."""
        fitted = expit(self.log_odds)
        curvature = (self.weight * np.maximum(fitted * (1 - fitted), 1e-5)).astype(np.float32)
        step, lift, change = _minimise_quadratic(
            self.columns, active, curvature, residual, self.coef, penalty, enough
        )
        before = self.weight @ self.losses() + penalty * np.abs(self.coef).sum()
        for halvings in range(_MOST_HALVINGS):
            length = 0.5**halvings
            coef, log_odds = self.coef + length * step, self.log_odds + length * change
            if self.weight @ _losses(log_odds, self.case) + penalty * np.abs(coef).sum() < before:
                self.coef, self.log_odds = coef, log_odds
                self.intercept += length * lift
                return True
        return False


def _losses(log_odds: np.ndarray, case: np.ndarray) -> np.ndarray:
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds))) - case * log_odds


@kernel
def _minimise_quadratic(
    columns: np.ndarray,
    active: np.ndarray,
    curvature: np.ndarray,
    residual: np.ndarray,
    coef: np.ndarray,
    penalty: float,
    enough: float,
) -> tuple[np.ndarray, float, np.ndarray]:
    """The Newton step in the coefficients, in the intercept and in the samples' log odds.

    Features are centred on their curvature-weighted means, which uncouples them from the
    intercept. ``residual`` is overwritten.
    """
    samples = len(residual)
    total, lift = 0.0, 0.0
    for i in range(samples):
        total += curvature[i]
        lift += residual[i]
    lift /= total
    for i in range(samples):
        residual[i] -= lift * curvature[i]

    means = np.empty(len(active), np.float32)
    stiffness = np.empty(len(active))
    weighted = np.empty(samples, np.float32)
    for a in range(len(active)):
        column = columns[active[a]]
        mean = means[a] = np.float32(np.dot(column, curvature) / total)
        for i in range(samples):
            weighted[i] = curvature[i] * (column[i] - mean)
        stiffness[a] = np.dot(weighted, column)

    step = np.zeros(len(coef))
    for _ in range(_MOST_SWEEPS):
        worst = 0.0
        for a in range(len(active)):
            if stiffness[a] <= 0:
                continue
            j = active[a]
            column, now = columns[j], coef[j] + step[j]
            pull = np.dot(column, residual) + stiffness[a] * now
            best = (pull - min(max(pull, -penalty), penalty)) / stiffness[a]
            if best == now:
                continue
            step[j] = best - coef[j]
            worst = max(worst, abs(best - now) * stiffness[a])
            move, mean = np.float32(best - now), means[a]
            for i in range(samples):
                residual[i] -= move * curvature[i] * (column[i] - mean)
        if worst <= enough:
            break

    change = np.zeros(samples)
    for a in range(len(active)):
        column, amount = columns[active[a]], step[active[a]]
        lift -= amount * means[a]
        for i in range(samples):
            change[i] += amount * column[i]
    for i in range(samples):
        change[i] += lift
    return step, lift, change
