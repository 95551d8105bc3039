"""Weights that combine models trained on different cohorts, or on different blocks of features.

``kind`` says what ``y`` and the predictions are: 0 or 1 and probabilities (binary), values
(numeric), or samples x (time, event) and risks (survival).
"""

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

from crossbiome.errors import InputError, listing
from crossbiome.stats.concordance import weighted_concordance
from crossbiome.stats.regression.cox import non_negative_cox

TRAINING_METHODS = ("avg", "n-avg", "cs-avg", "reg-a", "reg-s")
VALIDATED_METHODS = {
    "binary": ("val-auc", "loso-auc"),
    "numeric": ("val-rmse", "loso-rmse"),
    "survival": ("val-cindex",),
}
_CLIP = 1e-15


def training_weights(
    method: str, predictions: np.ndarray, y: np.ndarray, cohort: np.ndarray, kind: str
) -> np.ndarray:
    """A weight for each model, from the training samples alone. They sum to 1.

    Column k of ``predictions`` comes from the model trained where ``cohort == k``. Samples of
    cohort -1 trained no model, and judge all of them as one further cohort. Where a method gives
    no model any weight, all get the same.
    """
    predictions, y = _checked(method, TRAINING_METHODS, predictions, y, kind)
    cohort, models = np.asarray(cohort), predictions.shape[1]
    if method == "avg":
        weights = np.ones(models)
    elif method == "n-avg":
        weights = np.bincount(cohort[cohort >= 0], minlength=models).astype(float)
    elif method == "cs-avg":
        weights = _cross_study_margins(predictions, y, cohort, kind)
    elif method == "reg-s":
        weights = _regression(predictions, y, cohort, kind)
    else:
        weights = np.zeros(models)
        for rows in np.unique(cohort)[:, None] == cohort:
            weights += rows.sum() * _regression(predictions[rows], y[rows], cohort[rows], kind)
    return _normalised(weights)


def validated_weights(
    method: str,
    predictions: np.ndarray,
    y: np.ndarray,
    subject: np.ndarray,
    kind: str,
    seed: int = 0,
) -> np.ndarray:
    """Samples x models, each row summing to 1 and shaped by other subjects' labels alone.

    The val methods split the subjects into two halves that weigh each other. The split ignores the
    labels: stratified, a sample's label would decide who weighs it. The loso methods leave out one
    subject at a time. Where the others cannot tell the models apart, all weigh the same.
    """
    predictions, y = _checked(method, VALIDATED_METHODS.get(kind, ()), predictions, y, kind)
    people, group = np.unique(subject, return_inverse=True)
    if method.startswith("val"):
        group = np.random.default_rng(seed).permutation(len(people))[group] % 2
    if kind == "numeric":
        weights = _inverse_error_without(predictions, y, group)
    elif kind == "survival":
        others = group[:, None] != np.arange(2)
        weights = np.column_stack([_concordance(y, risk, others) for risk in predictions.T])
    else:
        weights = np.column_stack([_auc_without(score, y == 1, group) for score in predictions.T])
    if method == "loso-auc":
        weights = np.maximum(weights - 0.5, 0)
    return _normalised(weights)[group]


def validated_scores(
    method: str,
    predictions: np.ndarray,
    y: np.ndarray,
    subject: np.ndarray,
    kind: str,
    seed: int = 0,
) -> np.ndarray:
    """Every test sample's combined score, under `validated_weights`."""
    weights = validated_weights(method, predictions, y, subject, kind, seed)
    predictions = np.asarray(predictions, dtype=float)
    # Rounding must not take a probability past 1.
    return np.vecdot(weights, predictions).clip(predictions.min(axis=1), predictions.max(axis=1))


def _checked(
    method: str, known: tuple[str, ...], predictions: np.ndarray, y: np.ndarray, kind: str
) -> tuple[np.ndarray, np.ndarray]:
    if kind not in VALIDATED_METHODS:
        raise InputError(f"Models of a {kind} outcome cannot be weighted; merge the cohorts.")
    if method not in known:
        usable = TRAINING_METHODS + VALIDATED_METHODS[kind]
        raise InputError(
            f"{method!r} cannot weigh models of a {kind} outcome. Choose from {listing(usable)}."
        )
    return np.asarray(predictions, dtype=float), np.asarray(y, dtype=float)


def _normalised(weights: np.ndarray) -> np.ndarray:
    """Shares along the last axis: equal ones where the weights are undefined or all zero."""
    weights = np.where(weights.sum(axis=-1, keepdims=True) > 0, weights, 1.0)
    return weights / weights.sum(axis=-1, keepdims=True)


def _regression(
    predictions: np.ndarray, y: np.ndarray, cohort: np.ndarray, kind: str
) -> np.ndarray:
    if kind == "survival":
        return non_negative_cox(predictions, y, cohort)
    return nnls(predictions, y, maxiter=100 * predictions.shape[1])[0]


def _concordance(y: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weighted_concordance(y[:, 0], y[:, 1], risk, weights)


def _cross_study_margins(
    predictions: np.ndarray, y: np.ndarray, cohort: np.ndarray, kind: str
) -> np.ndarray:
    """How far each model's root mean loss in the other cohorts lies below the worst model's."""
    judges = np.unique(cohort)
    members = cohort[:, None] == judges
    if kind == "survival":
        losses = 1 - np.column_stack([_concordance(y, risk, members) for risk in predictions.T])
    else:
        if kind == "binary":
            truth = np.where(y[:, None] == 1, predictions, 1 - predictions)
            errors = -np.log(truth.clip(_CLIP, 1 - _CLIP))
        else:
            errors = np.square(predictions - y[:, None])
        losses = np.array([errors[rows].mean(axis=0) for rows in members.T])
    counts = (judges[:, None] != np.arange(predictions.shape[1])) & ~np.isnan(losses)
    with np.errstate(invalid="ignore"):
        root = np.sqrt(losses.sum(axis=0, where=counts) / counts.sum(axis=0))
    return root.max() - root


def _inverse_error_without(predictions: np.ndarray, y: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Groups x models: in proportion to 1 / RMSE on all the other groups."""
    squares = np.zeros((group.max() + 3, predictions.shape[1]))
    np.add.at(squares, group + 1, np.square(predictions - y[:, None]))
    # Those before plus those after: the total less its own would carry a group's rounding error.
    others = np.cumsum(squares, axis=0)[:-2] + np.cumsum(squares[::-1], axis=0)[::-1][2:]
    return np.maximum(others, np.finfo(float).tiny) ** -0.5


def _auc_without(score: np.ndarray, case: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The AUC of all samples outside each group; NaN where they lack a class. Ties count half."""
    rank = rankdata(score)
    controls_below = _count_below(rank[~case], rank)
    cases_above = case.sum() - _count_below(rank[case], rank)
    # Pairs within a group would be taken away twice.
    start = group * (len(rank) + 1)
    keys = (start + rank)[~case]
    within = _count_below(keys, start + rank) - _count_below(keys, start)
    lost = np.bincount(group, np.where(case, controls_below - within, cases_above))
    cases, controls = (side.sum() - np.bincount(group, side) for side in (case, ~case))
    pairs = cases * controls
    return (controls_below[case].sum() - lost) / np.where(pairs > 0, pairs, np.nan)


def _count_below(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many ``values`` lie below each limit. Those equal to it count half."""
    values = np.sort(values)
    return (values.searchsorted(limits, "left") + values.searchsorted(limits, "right")) / 2
