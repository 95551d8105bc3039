"""Sequencing depth that goes with a term, which makes rare features and diversity look different.

A covariate is no cure, because depth also goes with biology. Thinning the deeper samples is.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study
from crossbiome.data.units import LARGE, Units
from crossbiome.errors import listing
from crossbiome.execution.seeds import derive_seed
from crossbiome.stats.groups import has_repeats
from crossbiome.stats.mixed import fit_mixed
from crossbiome.stats.multiple import adjust_p
from crossbiome.stats.regression.linear import orthonormal
from crossbiome.stats.regression.nested import chi_squared_p

_SIGNIFICANT, _NOTABLE_RATIO = 0.05, 1.1
# A column with less than this share of its spread unexplained repeats the others.
_REDUNDANT = 1e-8


class CohortDesign(NamedTuple):
    """Some samples of a study, with their covariates (and intercept) and a term's columns."""

    rows: np.ndarray
    covariates: np.ndarray
    tested: np.ndarray


@dataclass(frozen=True, eq=False)
class DepthCorrection:
    """The share of each sample's reads that leaves depth unrelated to a term."""

    study: Study
    shares: np.ndarray
    seed: int

    @property
    def needed(self) -> bool:
        return bool(self.shares.min() < 1)

    def corrected(self) -> Dataset:
        """The values to test: each read is kept with its sample's probability.

        A sample's draw follows from its id and the features' names, so it is the same in every
        command, whatever the other samples and the order of the table.
        """
        dataset, values = self.study.dataset, self.study.dataset.values
        by_name, deeper = dataset.features.argsort(), np.flatnonzero(self.shares < 1).tolist()
        if isinstance(values, np.ndarray):
            compactest = np.min_scalar_type(int(values.max()))
            fewer = values.astype(float if values.size < LARGE else compactest)
            for row in deeper:
                fewer[row, by_name] = self._draw(row, values[row, by_name])
            return replace(dataset, values=fewer)
        counts, ranks = values.copy(), by_name.argsort()
        for row in deeper:
            start, stop = counts.indptr[row : row + 2]
            cells = start + ranks[counts.indices[start:stop]].argsort()
            counts.data[cells] = self._draw(row, counts.data[cells])
        counts.eliminate_zeros()
        return replace(dataset, values=counts)

    def _draw(self, row: int, counts: np.ndarray) -> np.ndarray:
        """A sample that would come out empty keeps one read."""
        sample = self.study.dataset.samples[row]
        rng = np.random.default_rng(derive_seed(self.seed, "thinning", sample))
        kept = rng.binomial(counts.astype(np.int64), self.shares[row])
        if not kept.any():
            kept[rng.choice(len(counts), p=counts / counts.sum(dtype=float))] = 1
        return kept

    def describe(self, term: str) -> str:
        text = f"Sequencing depth goes with {term}, by up to {1 / self.shares.min():.1f} times"
        if len(self.study.cohorts) > 1:
            text += f", in {listing(sorted(set(self.study.cohort[self.shares < 1])))}"
        return text


def correct_depth(study: Study, designs: Iterable[CohortDesign], seed: int) -> DepthCorrection:
    """Regress log depth on the term in each cohort, and undo the term's effects.

    Nothing is undone in a table without counts, or where the whole term has p ≥ 0.05 given the
    covariates, or accounts for under a tenth of the depth.
    """
    shares = np.ones(len(study.y))
    if study.dataset.units is not Units.COUNTS:
        return DepthCorrection(study, shares, seed)
    log_reads = np.log(study.dataset.values.sum(axis=1), dtype=float)
    for design in designs:
        rows, tested = design.rows, design.tested
        effects, p = _link_with_depth(design, log_reads[rows], study.subject[rows])
        if not np.isin(tested, (0, 1)).all():  # one extreme value must not cost everyone's reads
            tested = tested.clip(*np.quantile(tested, [0.05, 0.95], axis=0))
        excess = tested @ np.nan_to_num(effects)
        if p < _SIGNIFICANT and np.ptp(excess) > np.log(_NOTABLE_RATIO):
            shares[rows] = np.exp(excess.min() - excess)
    return DepthCorrection(study, shares, seed)


def _link_with_depth(
    design: CohortDesign, log_reads: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, float]:
    """The effects of the term's columns, and one p-value for them all.

    That is the F-test's; where subjects repeat, Simes' combination of a mixed model's t-tests.
    """
    width = design.tested.shape[1]
    if has_repeats(subject):
        matrix = np.column_stack([design.covariates, design.tested])
        fit = fit_mixed(matrix, log_reads[:, None], subject)
        if np.isfinite(each := fit.p[-width:, 0]).any():
            return fit.coef[-width:, 0], np.nanmin(adjust_p(each))
    basis, spread = orthonormal(design.covariates)[0], design.tested.std(axis=0)
    both = np.column_stack([design.tested / spread, log_reads])
    both -= basis @ (basis.T @ both)
    term, depth = both[:, :-1], both[:, -1]
    term[:, term.std(axis=0) < _REDUNDANT] = 0
    slopes, _, rank, _ = np.linalg.lstsq(term, depth, rcond=_REDUNDANT)
    fitted, df = term @ slopes, len(depth) - basis.shape[1] - int(rank)
    if not rank or df < 1:
        return np.zeros(width), 1.0
    statistic = df * (fitted**2).sum() / max(((depth - fitted) ** 2).sum(), 1e-200)
    return slopes / spread, chi_squared_p(np.array([statistic]), int(rank), df)[0]
