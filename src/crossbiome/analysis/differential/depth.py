"""Sequencing depth that goes with the outcome, which makes rare features look different.

A covariate is no cure, because depth also goes with biology. Thinning the deeper samples is.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crossbiome.analysis.differential.contrasts import Contrast
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import Units
from crossbiome.execution.seeds import derive_seed
from crossbiome.stats.differential.ttest import linear_model


def shares_to_keep(study: Study, contrast: Contrast) -> np.ndarray:
    """For each sample, the share of its reads that leaves depth unrelated to the term.

    It is 1 where the table holds no counts, or a cohort shows no such link at p < 0.05.
    """
    shares = np.ones(len(study.y))
    if study.dataset.units is not Units.COUNTS:
        return shares
    log_reads = np.log(study.dataset.values.sum(axis=1))
    for name in study.cohorts:
        members = np.flatnonzero(study.cohort[contrast.rows] == name)
        design, rows = contrast.within(members, study.subject), contrast.rows[members]
        if isinstance(design, str):
            continue
        link, term = linear_model(log_reads[rows, None], design, study.subject[rows]), design[:, -1]
        if not np.isin(term, (0, 1)).all():  # one extreme value must not cost everyone's reads
            term = term.clip(*np.quantile(term, [0.05, 0.95]))
        excess = link.effect[0] * term
        if link.p[0] < 0.05 and np.ptp(excess) > np.log(1.1):
            shares[rows] = np.exp(excess.min() - excess)
    return shares


def thinned(dataset: Dataset, shares: np.ndarray, seed: int) -> Dataset:
    """Each read kept with its sample's probability."""
    counts = sparse.csr_array(dataset.values).sorted_indices()
    rng = np.random.default_rng(derive_seed(seed, "thinning"))
    chance = np.repeat(shares, np.diff(counts.indptr))
    counts.data = rng.binomial(counts.data.astype(np.int64), chance).astype(float)
    counts.eliminate_zeros()
    return replace(dataset, values=counts)
