"""Metrics of binary predictions, under many weightings of the samples at once."""

import numpy as np

from crossbiome.execution.kernel import kernel

BINARY_METRICS = ("auc", "auprc", "sensitivity_at_90_specificity", "brier")
_SPECIFICITY = 0.9


def binary_metrics(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``BINARY_METRICS`` x weightings, from ``weights`` of shape samples x weightings.

    A higher score means case; the direction is never chosen from the labels. Ties count half in
    the AUC. AUPRC is the average precision. Sensitivity is the highest that any cut-off reaches
    while it keeps 90% specificity.
    """
    results = np.zeros((len(BINARY_METRICS), weights.shape[1]))
    order = np.argsort(-score, kind="stable")
    is_case = np.asarray(y) == 1
    _sweep(order, is_case, np.array(score, dtype=float), weights, _SPECIFICITY, results)
    return results


@kernel
def _sweep(
    order: np.ndarray,
    is_case: np.ndarray,
    score: np.ndarray,
    weights: np.ndarray,
    specificity: float,
    results: np.ndarray,
) -> None:
    """Lowers the cut-off from score to score. The inner loops run over weightings, in vectors."""
    n_draws = weights.shape[1]
    auc, auprc, sensitivity, brier = results[0], results[1], results[2], results[3]
    called = np.zeros((2, n_draws))  # the weight of controls and of cases above the cut-off
    tied = np.zeros((2, n_draws))
    controls = np.zeros(n_draws)
    for row in order:
        if not is_case[row]:
            for d in range(n_draws):
                controls[d] += weights[row, d]
    for position, row in enumerate(order):
        own, error = tied[int(is_case[row])], (score[row] - is_case[row]) ** 2
        for d in range(n_draws):
            own[d] += weights[row, d]
            brier[d] += weights[row, d] * error
        if position + 1 < len(order) and score[order[position + 1]] == score[row]:
            continue
        for d in range(n_draws):
            false, true = called[0, d] + tied[0, d], called[1, d] + tied[1, d]
            auc[d] += tied[0, d] * (true - tied[1, d] / 2)
            auprc[d] += tied[1, d] * true / max(true + false, 1e-300)
            allowed = false <= (1 - specificity + 1e-9) * controls[d]
            sensitivity[d] = true if allowed else sensitivity[d]
            called[0, d], called[1, d], tied[0, d], tied[1, d] = false, true, 0.0, 0.0
    for d in range(n_draws):
        cases = called[1, d]
        auc[d] /= cases * controls[d]
        auprc[d] /= cases
        sensitivity[d] /= cases
        brier[d] /= cases + controls[d]
