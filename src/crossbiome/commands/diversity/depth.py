"""The alpha indices that are compared, where sequencing depth goes with the outcome."""

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import alpha_indices
from crossbiome.cohorts.depth import describe_imbalance, evening_shares, thinned
from crossbiome.commands.diversity.model import DiversityModel
from crossbiome.data.journal import Note
from crossbiome.data.study import Study
from crossbiome.data.units import Units
from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.regression.design import build_design

_FOLLOW_DEPTH = ["heip", "richness", "chao1"]


def at_even_depth(
    alpha: pd.DataFrame, study: Study, model: DiversityModel, seed: int
) -> tuple[pd.DataFrame, list[Note]]:
    """``alpha``, with the indices that count features measured again on thinned samples."""
    if model.outcome is None or study.dataset.units is not Units.COUNTS:
        return alpha, []
    shares = _shares_to_keep(study, model, model.outcome)
    if shares.min() == 1:
        return alpha, []
    dataset = thinned(study.dataset, shares, seed)
    rows = np.flatnonzero(dataset.values.sum(axis=1))
    again = alpha_indices(dataset.take(rows))[_FOLLOW_DEPTH].set_axis(rows)
    text = (
        f"{describe_imbalance(study, model.outcome, shares)}. For the effects on richness, Chao1 "
        "and evenness, reads of the deeper samples were dropped at random to match."
    )
    return alpha.assign(**again), [Note(text)]


def _shares_to_keep(study: Study, model: DiversityModel, outcome: str) -> np.ndarray:
    log_reads, shares = np.log(study.dataset.values.sum(axis=1)), np.ones(len(study.y))
    for name in study.cohorts:
        rows = np.flatnonzero(study.cohort == name)
        design = build_design(model.within_cohort(rows), allow_collinear=True)
        if (own := design.positions(outcome)) and np.ptp(log_reads[rows]):
            fit = fit_mixed(design.matrix, log_reads[rows, None], study.subject[rows])
            shares[rows] = evening_shares(design.matrix[:, own], fit.coef[own, 0], fit.p[own, 0])
    return shares
