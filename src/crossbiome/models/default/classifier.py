"""The default learner as a scikit-learn estimator, and the calibration of its scores."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.utils import check_consistent_length, check_random_state

from crossbiome.data.units import Matrix, recognise_units
from crossbiome.errors import InputError
from crossbiome.execution.seeds import derive_seed
from crossbiome.execution.threads import thread_map
from crossbiome.models.bases import BinaryClassifier
from crossbiome.models.default.blend import Blend
from crossbiome.models.default.coding import BalancedContrast, Coding, feature_sums, sample_moments
from crossbiome.preprocess.checks import check_number
from crossbiome.stats.groups import group_codes
from crossbiome.validation.splits import deal_folds

# A shift of a whole cohort, usual between expression platforms, leaves a linear score's order be.
_LINEAR_WEIGHT = {"abundances": 0.1, "unbounded": 0.5}
_CALIBRATION_TREES = 0.07  # of n_estimators, in each fold
_CALIBRATION_FOLDS = 4
_NEUTRAL_SLOPE = 4.0  # leaves a probability near one half as it is


class DefaultClassifier(BinaryClassifier):
    """Two forests and a ridge regression, trained to tell cases from their own cohort's controls.

    The log odds are ``intercept_ + slope_ * score``, where the score is that of `blend`. ``X``
    is samples x features, and `fit` also takes each sample's ``cohort`` and ``subject``.

    Parameters
    ----------
    n_estimators
        Trees, in both forests together.
    min_samples_leaf
        The fewest samples in a leaf. A very small table gets smaller leaves.
    linear_weight
        The ridge regression's share of the score. By default 0.1 for abundances, else 0.5.
    random_state
        Seed of the trees and of the calibration's folds.

    Attributes
    ----------
    prevalence_
        The share of cases that the probabilities assume: the training cohorts' weighted mean.
    feature_importances_
        Each input column's share, with its part in sums and guilds.

    Examples
    --------
    >>> X = np.random.default_rng(0).dirichlet(np.ones(10), size=80)
    >>> model = DefaultClassifier(100).fit(X, X[:, 2] > 0.08, cohort=["A", "B"] * 40)
    >>> model.predict_proba(X).shape, int(model.feature_importances_.argmax())
    ((80, 2), 2)
    """

    def __init__(
        self,
        n_estimators: int = 1500,
        *,
        min_samples_leaf: int = 4,
        linear_weight: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.linear_weight = linear_weight
        self.random_state = random_state

    @staticmethod
    def search_space(trial: Any) -> dict[str, Any]:
        return {
            "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 16, log=True),
            "linear_weight": trial.suggest_float("linear_weight", 0.0, 1.0),
        }

    def fit(
        self,
        X: Any,
        y: Any,
        cohort: Any = None,
        subject: Any = None,
        lineages: Any = None,
        abundances: bool | None = None,
        concentrations: bool = False,
    ) -> Self:
        """``lineages`` has each column's lineage as text. ``abundances`` says whether ``X`` holds
        untransformed fractions, and is recognised from the values by default. ``concentrations``
        are not measured against the rest of their sample."""
        check_number(self, "n_estimators", whole=True)
        check_number(self, "min_samples_leaf", whole=True)
        if self.linear_weight is not None:
            check_number(self, "linear_weight", least=0, most=1)
        X, case = self._training_data(X, y)
        check_consistent_length(case, cohort, subject)
        if lineages is not None and len(lineages) != X.shape[1]:
            raise InputError(f"There are {len(lineages)} lineages for {X.shape[1]} columns.")
        if abundances is None:
            abundances = not concentrations and recognise_units(X).is_abundance
        abundances = bool(abundances)
        linear_weight = self.linear_weight
        if linear_weight is None:
            linear_weight = _LINEAR_WEIGHT["abundances" if abundances else "unbounded"]
        seed = check_random_state(self.random_state).randint(2**31 - 1)

        rows = np.arange(len(case))
        cohort = np.zeros_like(rows) if cohort is None else group_codes(cohort)
        subject = rows if subject is None else group_codes(subject)
        among = partial(
            BalancedContrast.of, case, cohort, np.where(subject < 0, -1 - rows, subject)
        )
        sums = feature_sums(lineages if abundances else None, X.shape[1])
        moments = sample_moments(X, abundances)

        def learn(contrast: BalancedContrast, trees: float, name: object) -> Blend:
            coding = Coding.of(X, moments, sums, contrast, abundances, concentrations)
            return Blend.of(
                X,
                moments,
                coding,
                contrast,
                trees=trees,
                leaf=self.min_samples_leaf,
                linear_weight=linear_weight,
                seed=derive_seed(seed, name),
            )

        whole = among(rows)
        fold = calibration_folds(whole, seed)

        def held_out_scores(number: int) -> np.ndarray:
            training, tested = whole.rows[fold != number], whole.rows[fold == number]
            if len(np.unique(case[training])) < 2:
                return np.full(len(tested), np.nan)
            blend = learn(among(training), _CALIBRATION_TREES * self.n_estimators, number)
            return blend.score(X[tested], moments[tested])

        scores = np.empty(len(fold))
        scores[np.argsort(fold, kind="stable")] = np.concatenate(
            thread_map(held_out_scores, np.unique(fold))
        )
        scored = ~np.isnan(scores)
        people = whole.weight * len(np.unique(whole.subject))
        intercept, self.slope_ = fit_calibration(scores[scored], whole.case[scored], people[scored])
        self.prevalence_ = whole.prevalence
        self.intercept_ = intercept + float(logit(whole.prevalence))

        blend = learn(whole, self.n_estimators, "all")
        self.blend_: dict[str, Any] = vars(blend) | {"coding": vars(blend.coding)}
        totals = X.sum(axis=0) if abundances else np.ones(X.shape[1])
        self.feature_importances_ = blend.importances(totals)
        return self

    @property
    def blend(self) -> Blend:
        """The fitted members. ``blend_`` holds them as plain values, for the model file."""
        parts: dict[str, Any] = self.blend_ | {"coding": Coding(**self.blend_["coding"])}
        return Blend(**parts)

    def _log_odds(self, X: Matrix) -> np.ndarray:
        blend = self.blend
        score = blend.score(X, sample_moments(X, blend.coding.abundances))
        return self.intercept_ + self.slope_ * score


def calibration_folds(contrast: BalancedContrast, seed: int) -> np.ndarray:
    """Each row's fold: whole cohorts if there are several, and never part of a subject."""
    cohort = contrast.cohort if contrast.cohort.any() else None
    return deal_folds(
        contrast.case, cohort, contrast.subject, _CALIBRATION_FOLDS, np.random.default_rng(seed)
    )


def fit_calibration(score: np.ndarray, case: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a logistic regression; ``weight`` counts independent samples.

    Standard normal priors on the intercept and on ``log(slope / 4)`` keep the slope positive and
    finite, so the order of the scores is never lost.
    """

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        stretched = _NEUTRAL_SLOPE * np.exp(point[1]) * score
        log_odds = point[0] + stretched
        errors = weight * (expit(log_odds) - case)
        value = weight @ (np.logaddexp(0, log_odds) - case * log_odds) + point @ point / 2
        return value, np.array([errors.sum(), errors @ stretched]) + point

    best = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-10, 10)] * 2).x
    return float(best[0]), float(_NEUTRAL_SLOPE * np.exp(best[1]))
