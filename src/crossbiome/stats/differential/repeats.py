"""Repeated samples of one subject. ``subject`` holds a code for each sample."""

import numpy as np
from scipy import sparse


def has_repeats(subject: np.ndarray | None) -> bool:
    return subject is not None and len(np.unique(subject)) < len(subject)


def averaging(subject: np.ndarray) -> sparse.csr_array:
    """The subjects x samples matrix that turns samples into their subjects' means."""
    _, codes, sizes = np.unique(subject, return_inverse=True, return_counts=True)
    return sparse.csr_array((1 / sizes[codes], (codes, np.arange(len(codes)))))


def changes_within(column: np.ndarray, subject: np.ndarray) -> bool:
    """Whether any subject has two values in this column."""
    _, first, codes = np.unique(subject, return_index=True, return_inverse=True)
    return bool((column != column[first][codes]).any())
