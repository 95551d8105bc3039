"""Corrections for multiple testing.

SciPy's ``false_discovery_control`` is not used. It refuses NaN, lacks Holm's method and takes over
twice as long on 500,000 values, and importing ``scipy.stats`` adds 0.3 s to a small run.
"""

import numpy as np
from numpy.typing import ArrayLike

from crossbiome.errors import choose

CORRECTIONS = ("bh", "holm")


def adjust_p(p: ArrayLike, method: str = "bh") -> np.ndarray:
    """Benjamini-Hochberg q-values (``bh``) or Holm's adjusted p-values, in the shape of ``p``.

    All entries form one family. NaN is a test that was not made: it stays NaN and is not counted.

    Examples
    --------
    >>> adjust_p([0.01, np.nan, 0.04])
    array([0.02,  nan, 0.04])
    """
    method = choose(method, CORRECTIONS, "correction")
    values = np.asarray(p, dtype=float)
    flat = values.ravel()
    tests = np.count_nonzero(~np.isnan(flat))
    ascending = np.argsort(flat)[:tests]
    rank = np.arange(1, tests + 1)
    if method == "bh":
        bound = np.minimum.accumulate((flat[ascending] * tests / rank)[::-1])[::-1]
    else:
        bound = np.maximum.accumulate(flat[ascending] * (tests - rank + 1))
    adjusted = np.full(flat.shape, np.nan)
    adjusted[ascending] = np.minimum(bound, 1)
    return adjusted.reshape(values.shape)
