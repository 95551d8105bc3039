"""From a score to a call, and to the risk in a population."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

SPECIFICITY = 0.9
_SUREST = 0.999  # a forest can vote 0 or 1, which no log odds stand for


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities, 1 - _SUREST, _SUREST))


def choose_cutoff(scores: np.ndarray, y: np.ndarray, specificity: float) -> float:
    """The score that a new control like these exceeds with probability at most 1 - specificity.

    That is the ceil((n + 1) specificity)-th lowest of n controls. Where they are too few for that,
    it is the highest, and where there are none it is NaN.
    """
    controls = np.sort(scores[y == 0])
    rank = min(math.ceil((len(controls) + 1) * specificity - 1e-9), len(controls))
    return float(controls[rank - 1]) if len(controls) else math.nan


@dataclass(frozen=True)
class Decision:
    """A score above ``cutoff`` is called a case.

    The log likelihood ratio of a score is ``intercept + slope * log_odds(score)``.
    """

    specificity: float
    cutoff: float
    slope: float
    intercept: float

    @classmethod
    def of(cls, scores: np.ndarray, y: np.ndarray, specificity: float) -> Decision:
        """From held-out ``scores`` of both classes."""
        from sklearn.linear_model import LogisticRegression

        # With the classes weighted alike, the log odds are the log likelihood ratio.
        line = LogisticRegression(class_weight="balanced")
        # Weights of 10 make the penalty a tenth, whose parameter scikit-learn 1.10 renames.
        line.fit(log_odds(scores)[:, None], y, sample_weight=np.full(len(y), 10.0))
        slope, intercept = float(line.coef_[0, 0]), float(line.intercept_[0])
        if slope <= 0:  # the score showed no skill, so it leaves the prevalence as it is
            slope = intercept = 0.0
        return cls(specificity, choose_cutoff(scores, y, specificity), slope, intercept)

    def risk(self, scores: np.ndarray, prevalence: float) -> np.ndarray:
        return expit(logit(prevalence) + self.intercept + self.slope * log_odds(scores))
