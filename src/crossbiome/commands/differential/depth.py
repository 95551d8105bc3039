"""How far each sample is thinned, so that depth does not go with the term that is tested."""

import numpy as np

from crossbiome.cohorts.depth import evening_shares
from crossbiome.commands.differential.contrasts import Contrast
from crossbiome.data.study import Study
from crossbiome.data.units import Units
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
        link = linear_model(log_reads[rows, None], design, study.subject[rows])
        shares[rows] = evening_shares(design[:, -1:], link.effect, link.p)
    return shares
