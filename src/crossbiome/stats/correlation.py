"""Spearman's correlation of every feature of one table with every feature of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.groups import group_codes
from crossbiome.stats.missing import has_missing, missing_patterns

FEWEST_SUBJECTS = 5
FEWEST_CARRIERS = 3


class Strata(NamedTuple):
    """What a correlation is net of: each sample's stratum, and each table's covariates."""

    codes: np.ndarray
    first: np.ndarray
    second: np.ndarray


@dataclass(frozen=True, eq=False)
class Correlations:
    """One cohort's correlations, first features x second features, NaN where there is none.

    Attributes
    ----------
    third_moment
        Of each ``rho``, over all permutations of the subjects within strata.
    df
        The inverse of its variance there: n - 1 for a plain correlation.
    n
        The subjects that have both features; one number where no value is missing.
    """

    rho: np.ndarray
    third_moment: np.ndarray
    df: np.ndarray
    n: np.ndarray | int

    @property
    def se(self) -> np.ndarray:
        """The standard error of Fisher's z."""
        return (self.df - 2) ** -0.5

    @property
    def z(self) -> np.ndarray:
        """Fisher's z. A perfect correlation is moved halfway to the next, to stay finite."""
        most = 1 - 6 / np.maximum(self.n**3 - self.n, 12)
        return np.arctanh(np.clip(self.rho, -most, most))

    @property
    def p(self) -> np.ndarray:
        return _skewed_p(self.rho * self.df**0.5, self.third_moment * self.df**1.5, self.df)

    def by_pair(self, values: np.ndarray | int) -> np.ndarray:
        return np.broadcast_to(values, self.rho.shape).ravel()

    def estimates(self) -> Estimates:
        """Fisher's z of each pair, with the test of its correlation."""
        z, few = self.z.ravel(), self.by_pair(self.n) < FEWEST_SUBJECTS
        known = ["", "too rare or constant", f"fewer than {FEWEST_SUBJECTS} subjects"]
        return Estimates(
            effect=z,
            se=self.se.ravel(),
            p=self.p.ravel(),
            df=np.broadcast_to(np.inf, len(z)),
            skew=np.broadcast_to(0.0, len(z)),
            reason=np.array(known, dtype=object)[np.isnan(z) * (1 + few)],
        )


def spearman(
    first: np.ndarray,
    second: np.ndarray,
    subject: np.ndarray | None = None,
    strata: Strata | None = None,
) -> Correlations:
    """Correlate the columns of two samples x features tables.

    A subject's k samples weigh 1/k each, and it counts once: the estimate is close to the mean
    over all ways to keep one sample a subject, and the test is no bolder than any of those. A
    feature must vary, and be non-zero in three subjects. Each pair is ranked in the samples
    that have both values. With ``strata``, values are ranked within each, and freed there of the
    covariates' ranks.
    """
    subject = np.arange(len(first)) if subject is None else subject
    strata = strata or Strata(np.zeros(len(first), dtype=int), first[:, :0], second[:, :0])
    if not (has_missing(first) or has_missing(second)):
        return _complete_spearman(first, second, subject, strata)
    shape = first.shape[1], second.shape[1]
    (rho, third_moment, df), n = np.empty((3, *shape)), np.empty(shape, dtype=int)
    for (in_first, rows), (in_second, columns) in product(*map(missing_patterns, (first, second))):
        both, pairs = in_first & in_second, np.ix_(rows, columns)
        x, y = first[np.ix_(both, rows)], second[np.ix_(both, columns)]
        found = _complete_spearman(x, y, subject[both], Strata(*(part[both] for part in strata)))
        rho[pairs], third_moment[pairs] = found.rho, found.third_moment
        df[pairs], n[pairs] = found.df, found.n
    return Correlations(rho, third_moment, df, n)


def _complete_spearman(
    first: np.ndarray, second: np.ndarray, subject: np.ndarray, strata: Strata
) -> Correlations:
    people = group_codes(subject)
    sizes = np.bincount(people)
    n, weights = len(sizes), 1 / sizes[people]
    members = [np.flatnonzero(strata.codes == code) for code in np.unique(strata.codes)]
    members = [rows for rows in members if len(set(people[rows])) > 1]
    if n < FEWEST_SUBJECTS or not members:
        nothing = np.full((first.shape[1], second.shape[1]), np.nan)
        return Correlations(nothing, nothing, nothing, n)
    subjects = np.array([len(set(people[rows])) for rows in members])
    mass = np.array([weights[rows].sum() for rows in members])
    slopes = np.minimum(strata.first.shape[1], (subjects - 2) // 2)
    within = np.array([np.bincount(rows, weights[rows], len(weights)) for rows in members])

    def standardised(values: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Scores of length 1, and each stratum's sums of their squares and of their cubes."""
        scores = np.zeros(values.shape)
        for rows, count in zip(members, slopes, strict=True):
            scores[rows] = _net_ranks(values[rows], covariates[rows, :count], weights[rows])
        squares = weights @ scores**2
        usable = (squares > 1e-12) & (weights @ (values != 0) > FEWEST_CARRIERS - 1e-9)
        scores /= np.where(usable, np.sqrt(squares), np.nan)
        squares = scores * scores
        return scores, within @ squares, within @ (squares * scores)

    x, x_squares, x_cubes = standardised(first, strata.first)
    y, y_squares, y_cubes = standardised(second, strata.second)
    # Two features that scatter in the same strata meet by chance more often than n suggests.
    spare = mass * (subjects - 1 - slopes) / subjects
    df = 1 / np.maximum(x_squares.T / spare @ y_squares, 1 / spare.sum())
    df = np.where(df > FEWEST_SUBJECTS - 1 - 1e-9, df, np.nan)
    cubing = subjects**2 / (mass * (subjects - 1) * np.maximum(subjects - 2, 1))
    rho = np.where(np.isnan(df), np.nan, np.clip(x.T @ (y * weights[:, None]), -1, 1))
    return Correlations(rho, x_cubes.T * cubing @ y_cubes, df, n)


def _net_ranks(values: np.ndarray, covariates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    unequal = weights if np.ptp(weights) else None
    ranks = centred_ranks(values, unequal)
    if not covariates.size:
        return ranks
    known, root = centred_ranks(covariates, unequal), np.sqrt(weights)[:, None]
    return ranks - known @ np.linalg.lstsq(known * root, ranks * root, rcond=1e-9)[0]


def stratified_p(cohorts: Sequence[Correlations]) -> np.ndarray:
    """For each pair, the test of the cohorts' summed correlations under permutation within them."""
    total, third, df = np.zeros((3, cohorts[0].rho.size))
    for cohort in cohorts:
        weight = np.nan_to_num(cohort.df.ravel())
        total += weight * np.nan_to_num(cohort.rho.ravel())
        third += weight**3 * np.nan_to_num(cohort.third_moment.ravel())
        df += weight
    df[df == 0] = np.nan
    return _skewed_p(total / df**0.5, third / df**1.5, df)


def _skewed_p(score: np.ndarray, skewness: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    """P(|S| ≥ |score|) for a beta variable of mean 0, variance 1 and this skewness.

    Its shapes sum to ``df`` - 1, so without skewness this is the usual t-test of a correlation.
    """
    slant = skewness * (df + 1) / (4 * np.sqrt(df))
    mean = (1 - np.abs(slant) / np.hypot(1, slant)) / 2
    reach = np.abs(score) * np.sqrt(mean * (1 - mean) / df)
    a, b = mean * (df - 1), (1 - mean) * (df - 1)
    lower = special.betainc(a, b, np.maximum(mean - reach, 0))
    upper = special.betainc(b, a, np.maximum(1 - mean - reach, 0))
    return np.minimum(lower + upper, 1)
