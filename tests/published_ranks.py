"""Rank aggregation on the scale that its references report, to compare with them."""

import numpy as np
from scipy.special import ndtr

from crossbiome.stats.rank_aggregation import _lateness, _ranks


def published_scores(predictions, method):
    """The scores as RobustRankAggreg gives them. Smaller means case."""
    lateness = _lateness(_ranks(predictions), method, seed=0)
    return ndtr(lateness) if method == "mean" else np.minimum(np.exp(lateness), 1)
