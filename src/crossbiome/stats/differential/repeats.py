"""Repeated samples of one subject. ``subject`` holds a code for each sample."""

import numpy as np
from scipy import sparse

from crossbiome.stats.groups import centre_within, group_averaging, group_codes


def has_repeats(subject: np.ndarray | None) -> bool:
    return subject is not None and len(np.unique(subject)) < len(subject)


def averaging(subject: np.ndarray) -> sparse.csr_array:
    """The subjects x samples matrix that turns samples into their subjects' means."""
    return group_averaging(group_codes(subject))


def changes_within(column: np.ndarray, subject: np.ndarray) -> bool:
    """Whether any subject has two values in this column."""
    return bool(centre_within(column, group_codes(subject)).any())
