"""Sequencing depth that goes with the outcome, which makes rare features look different.

A covariate is no cure, because depth also goes with biology. Thinning the deeper samples is.
"""

from dataclasses import replace

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import LARGE
from crossbiome.errors import listing
from crossbiome.execution.seeds import derive_seed


def evening_shares(terms: np.ndarray, effects: np.ndarray, p: np.ndarray) -> np.ndarray:
    """The share of each sample's reads that undoes the ``effects`` of its ``terms`` on log depth.

    It is 1 unless an effect has p < 0.05, and depths differ by over a tenth for that reason.
    """
    if not np.isin(terms, (0, 1)).all():  # one extreme value must not cost everyone's reads
        terms = terms.clip(*np.quantile(terms, [0.05, 0.95], axis=0))
    excess = terms @ np.nan_to_num(effects)
    if (p < 0.05).any() and np.ptp(excess) > np.log(1.1):
        return np.exp(excess.min() - excess)
    return np.ones(len(terms))


def thinned(dataset: Dataset, shares: np.ndarray, seed: int) -> Dataset:
    """Each read kept with its sample's probability."""
    rng = np.random.default_rng(derive_seed(seed, "thinning"))
    if isinstance(values := dataset.values, np.ndarray):
        compactest = np.min_scalar_type(int(values.max()))
        fewer = np.empty(values.shape, float if values.size < LARGE else compactest)
        for row, share in enumerate(shares):
            fewer[row] = rng.binomial(values[row].astype(np.int64), share)
        return replace(dataset, values=fewer)
    counts = values.sorted_indices()
    chance = np.repeat(shares, np.diff(counts.indptr))
    counts.data = rng.binomial(counts.data.astype(np.int64), chance).astype(float)
    counts.eliminate_zeros()
    return replace(dataset, values=counts)


def describe_imbalance(study: Study, term: str, shares: np.ndarray) -> str:
    text = f"Sequencing depth goes with {term}, by up to {1 / shares.min():.1f} times"
    if len(study.cohorts) > 1:
        text += f", in {listing(sorted(set(study.cohort[shares < 1])))}"
    return text
