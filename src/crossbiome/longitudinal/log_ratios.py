"""Centred log-ratios, and the modified ones for a response that is itself a taxon."""

import numpy as np

_NEARLY, _ROUNDING = 0.1, 1e-4


def log_abundances(abundances: np.ndarray, *, counts: bool) -> np.ndarray:
    """Logs, after adding half a read, or else half the least positive value."""
    return np.log(abundances + (1 if counts else abundances[abundances > 0].min()) / 2)


def centred(logs: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each row less its mean over the ``reference`` columns, which must not hold the response."""
    return logs - logs[:, reference].mean(axis=1, keepdims=True)


def absence_level(values: np.ndarray) -> np.ndarray:
    """One column with each sample's value for an absent taxon, or none if the table shows none.

    Among log-ratios, that is minus the sample's reference, and all absent taxa move with it.
    """
    lowest = values.min(axis=1, keepdims=True)
    shared = np.mean((values == lowest).sum(axis=1) > 1) > 0.5
    return lowest if shared else lowest[:, :0]


def is_closed(values: np.ndarray, *, exactly: bool = False) -> bool:
    """Whether the rows' sums vary far less than those of independent features would."""
    share = _ROUNDING if exactly else _NEARLY
    return bool(values.sum(axis=1).var() < share * values.var(axis=0).sum())
