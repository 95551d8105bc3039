"""Sequencing depth that goes with a term, which would make rare features look associated."""

import numpy as np

from crossbiome.cohorts.depth import evening_shares
from crossbiome.commands.associate.designs import TermDesign
from crossbiome.stats.regression.nested import chi_squared_p


def reads_to_keep(design: TermDesign, reads: np.ndarray) -> np.ndarray | None:
    """For each sample, the share of its reads that leaves depth unrelated to the term.

    None where the two show no link, given the covariates.
    """
    basis, log_reads = design.null.basis, np.log(reads)
    both = np.column_stack([design.columns, log_reads - log_reads.mean()])
    both -= basis @ (basis.T @ both)
    term, depth = both[:, :-1], both[:, -1]
    slopes = np.linalg.lstsq(term, depth)[0]
    fitted, df = term @ slopes, len(reads) - 1 - basis.shape[1] - len(slopes)
    statistic = df * (fitted**2).sum() / max(((depth - fitted) ** 2).sum(), 1e-300)
    # In their own units, counted from their least value, a level's columns are 0 and 1 again.
    columns = np.round((design.columns - design.columns.min(axis=0)) * design.spread, 12)
    p = chi_squared_p(np.array([statistic]), len(slopes), df)
    shares = evening_shares(columns, slopes / design.spread, p)
    return shares if shares.min() < 1 else None
