"""Spearman's correlation of every feature of one table with every feature of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.ranks import centred_ranks
from crossbiome.stats.groups import group_codes
from crossbiome.stats.missing import has_missing, missing_patterns

FEWEST_SUBJECTS = 5
FEWEST_CARRIERS = 3


@dataclass(frozen=True, eq=False)
class Correlations:
    """One cohort's correlations, first features x second features, NaN where there is none.

    Attributes
    ----------
    third_moment
        Of each ``rho``, over all permutations of the subjects.
    n
        The subjects that have both features; one number where no value is missing.
    """

    rho: np.ndarray
    third_moment: np.ndarray
    n: np.ndarray | int

    @property
    def se(self) -> np.ndarray:
        """The standard error of Fisher's z."""
        return np.where(self.n >= FEWEST_SUBJECTS, self.n - 3, np.nan) ** -0.5

    @property
    def z(self) -> np.ndarray:
        """Fisher's z. A perfect correlation is moved halfway to the next, to stay finite."""
        most = 1 - 6 / np.maximum(self.n**3 - self.n, 12)
        return np.arctanh(np.clip(self.rho, -most, most))

    @property
    def p(self) -> np.ndarray:
        df = np.maximum(self.n - 1, 2)
        return _skewed_p(self.rho * df**0.5, self.third_moment * df**1.5, df)

    def by_pair(self, values: np.ndarray | int) -> np.ndarray:
        return np.broadcast_to(values, self.rho.shape).ravel()

    def estimates(self) -> Estimates:
        """Fisher's z of each pair, with the test of its correlation."""
        z, few = self.z.ravel(), self.by_pair(self.n) < FEWEST_SUBJECTS
        known = ["", "too rare or constant", f"fewer than {FEWEST_SUBJECTS} subjects"]
        return Estimates(
            effect=z,
            se=np.where(np.isnan(z), np.nan, self.by_pair(self.se)),
            p=self.p.ravel(),
            df=np.broadcast_to(np.inf, len(z)),
            skew=np.broadcast_to(0.0, len(z)),
            reason=np.array(known, dtype=object)[np.isnan(z) * (1 + few)],
        )


def spearman(
    first: np.ndarray, second: np.ndarray, subject: np.ndarray | None = None
) -> Correlations:
    """Correlate the columns of two samples x features tables.

    A subject's k samples weigh 1/k each, and it counts once: the estimate is close to the mean
    over all ways to keep one sample a subject, and the test is no bolder than any of those. A
    feature must vary, and be non-zero in three subjects. Each pair is ranked in the samples
    that have both values.
    """
    subject = np.arange(len(first)) if subject is None else subject
    if not (has_missing(first) or has_missing(second)):
        return _complete_spearman(first, second, subject)
    shape = first.shape[1], second.shape[1]
    (rho, third_moment), n = np.empty((2, *shape)), np.empty(shape, dtype=int)
    for (in_first, rows), (in_second, columns) in product(*map(missing_patterns, (first, second))):
        both, pairs = in_first & in_second, np.ix_(rows, columns)
        x, y = first[np.ix_(both, rows)], second[np.ix_(both, columns)]
        found = _complete_spearman(x, y, subject[both])
        rho[pairs], third_moment[pairs], n[pairs] = found.rho, found.third_moment, found.n
    return Correlations(rho, third_moment, n)


def _complete_spearman(first: np.ndarray, second: np.ndarray, subject: np.ndarray) -> Correlations:
    people = group_codes(subject)
    sizes = np.bincount(people)
    n, weights = len(sizes), 1 / sizes[people]
    if n < FEWEST_SUBJECTS:
        nothing = np.full((first.shape[1], second.shape[1]), np.nan)
        return Correlations(nothing, nothing, n)

    def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranks = centred_ranks(values, None if n == len(people) else weights)
        usable = (np.ptp(values, axis=0) > 0) & (weights @ (values != 0) > FEWEST_CARRIERS - 1e-9)
        squares = ranks * ranks
        lengths = np.where(usable, np.sqrt(weights @ squares), np.nan)
        return ranks / lengths, weights @ (squares * ranks) / lengths**3

    (x, x_cubes), (y, y_cubes) = standardised(first), standardised(second)
    rho = np.clip(x.T @ (y * weights[:, None]), -1, 1)
    return Correlations(rho, np.outer(x_cubes * n / ((n - 1) * (n - 2)), y_cubes), n)


def stratified_p(cohorts: Sequence[Correlations]) -> np.ndarray:
    """For each pair, the test of the cohorts' summed correlations under permutation within them."""
    total, third, df = np.zeros((3, cohorts[0].rho.size))
    for cohort in cohorts:
        weight = np.where(np.isnan(cohort.rho.ravel()), 0.0, cohort.by_pair(cohort.n) - 1)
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
