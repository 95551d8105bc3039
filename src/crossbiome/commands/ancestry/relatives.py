"""Close relatives, who would otherwise take ancestries and components of their own."""

import numpy as np
import pandas as pd

from crossbiome.genetics.calls import frequencies_of, genotype_counts
from crossbiome.genetics.kinship import SECOND_DEGREE, chance_kinship, related_pairs, to_leave_out

_MARKERS = 6144


def relatives_to_project(calls: np.ndarray, ids: np.ndarray) -> pd.DataFrame:
    """``sample_id``, ``relative`` and ``kinship``. Without those of the first column, no two
    samples are close relatives. ``calls`` has a column for each of ``ids``."""
    from_even = np.abs(frequencies_of(genotype_counts(calls)) - 0.5)
    runs = np.array_split(np.arange(len(calls)), min(_MARKERS, len(calls)))
    commonest = calls[[run[from_even[run].argmin()] for run in runs]]
    pairs = related_pairs(commonest, max(SECOND_DEGREE, chance_kinship(commonest)))
    both_ways = pd.concat([pairs, pairs.rename(columns={"first": "second", "second": "first"})])
    own = both_ways[both_ways["first"].isin(to_leave_out(pairs, ids.tolist()))]
    own = own.sort_values(["first", "second"], ignore_index=True)
    return pd.DataFrame({
        "sample_id": ids[own["first"]], "relative": ids[own["second"]],
        "kinship": own["kinship"].round(4),
    })  # fmt: skip
