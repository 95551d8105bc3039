"""Whether groups differ in how far their samples scatter (PERMDISP)."""

import numpy as np
import pandas as pd

from crossbiome.stats.ecology.distances import inner_products
from crossbiome.stats.ecology.permanova import partition
from crossbiome.stats.groups import group_codes

# Two subjects are equally far from their centroid, whatever their scatter.
_FEWEST_SUBJECTS = 3


def centroid_distances(
    distances: np.ndarray, groups: np.ndarray, subject: np.ndarray
) -> np.ndarray:
    """Each sample's distance to its group's centroid; NaN in a group of under three subjects.

    Subjects weigh equally in a centroid. The distances of a group of m subjects are scaled by
    √(m / (m - 1)), or a small group would look tighter than a large one.
    """
    spread = np.full(len(groups), np.nan)
    codes = group_codes(groups)
    for code in range(codes.max() + 1):
        rows = np.flatnonzero(codes == code)
        people = group_codes(subject[rows])
        sizes = np.bincount(people)
        if len(sizes) < _FEWEST_SUBJECTS:
            continue
        squares = distances[np.ix_(rows, rows)]
        squares *= squares
        squares[np.equal.outer(people, people)] = 0
        weights = 1 / (len(sizes) * sizes[people])
        to_others = squares @ weights
        to_centroid = np.maximum(to_others - weights @ to_others / 2, 0)
        spread[rows] = np.sqrt(to_centroid * len(sizes) / (len(sizes) - 1))
    return spread


def dispersion_test(
    spread: np.ndarray,
    groups: np.ndarray,
    cohort: np.ndarray,
    subject: np.ndarray,
    *,
    permutations: int = 999,
    seed: int = 0,
) -> pd.Series:
    """Compare `centroid_distances` within cohorts: ``df``, ``f``, ``p``, ``status``."""
    known = ~np.isnan(spread)
    terms = pd.DataFrame({"cohort": cohort[known], "group": groups[known]}).astype(str)
    if terms["group"].nunique() < 2:
        status = "needs two groups of three subjects"
        return pd.Series({"df": 0, "f": np.nan, "p": np.nan, "status": status})
    differences = np.subtract.outer(spread[known], spread[known])
    table = partition(
        inner_products(differences, out=differences), terms, ["group"], cohort=cohort[known],
        subject=subject[known], permutations=permutations, seed=seed,
    )  # fmt: skip
    return table.loc[0, ["df", "f", "p", "status"]]
