"""What moves both tables without linking them: the cohort, the outcome and a shared depth."""

from dataclasses import dataclass

import numpy as np

from crossbiome.cohorts.samples import group_names
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import dense
from crossbiome.stats.correlation import Strata, spearman
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.groups import group_codes

_MOST_HALVINGS = 4
_LEAST_SPREAD = 0.1  # of log depth, below which a table is as good as rarefied


@dataclass(frozen=True, eq=False)
class Background:
    """One row a sample.

    Attributes
    ----------
    groups
        A code for each class of each cohort.
    outcome
        One column if it is a number; otherwise none.
    depths
        Of the two tables, if they go together; otherwise no column.
    """

    groups: np.ndarray
    outcome: np.ndarray
    depths: np.ndarray

    def strata(self, rows: np.ndarray, fewest: int) -> Strata:
        """Halve each group by outcome and by depth in turn, into strata of ``fewest`` or more.

        A slope alone would not do: a rare feature also scatters more where it is commoner.
        """
        outcome, depths, codes = self.outcome[rows], self.depths[rows], self.groups[rows]
        keys = [part.mean(axis=1) for part in (outcome, depths) if part.size]
        for key in (keys * _MOST_HALVINGS)[:_MOST_HALVINGS]:
            upper = np.zeros(len(rows), dtype=bool)
            for code in np.unique(codes):
                members = codes == code
                above = centred_ranks(key[members, None])[:, 0] > 0
                upper[members] = above & (min(above.sum(), (~above).sum()) >= fewest)
            codes = group_codes(codes, upper)
        first, second = np.hstack([outcome, depths[:, :1]]), np.hstack([outcome, depths[:, 1:]])
        return Strata(codes, first, second)


def find_background(study: Study, second: Dataset) -> Background:
    nothing = np.empty((len(study.y), 0))
    cohort = study.covariates[block].to_numpy() if (block := study.design.block) else study.cohort
    groups, outcome = group_codes(cohort), nothing
    if group_names(study):
        groups = group_codes(groups, study.y)
    elif study.outcome is not None:
        outcome = study.y[:, None].astype(float)
    if not (study.dataset.units.is_abundance and second.units.is_abundance):
        return Background(groups, outcome, nothing)
    depths = np.log([_depth(study.dataset), _depth(second)]).T
    link = spearman(depths[:, :1], depths[:, 1:], study.subject, Strata(groups, nothing, nothing))
    shared = link.p.item() < 0.05 and depths.std(axis=0).min() > _LEAST_SPREAD
    return Background(groups, outcome, depths if shared else nothing)


def _depth(dataset: Dataset) -> np.ndarray:
    """Each sample's reads or, where only shares are known, the inverse of its least."""
    if (reads := dataset.reads()) is not None:
        return reads.astype(float)
    shares = dataset.relative()
    rows = (dense(shares[[row]]) for row in range(shares.shape[0]))
    return np.array([1 / row[row > 0].min() for row in rows])
