"""Feature selectors: keep what a differential abundance test finds in the training samples.

They pool the training samples, whatever their cohort or subject, because they only choose features;
`crossbiome.differential` gives p-values to report. With more than two classes, each is tested
against the rest. A selection may be empty.

Each is fitted on samples x features, dense or sparse, and a class for each sample. ``transform``
returns the columns that are kept.

References
----------
- q-values: Benjamini and Hochberg 1995, *J R Stat Soc B* 57:289.
- MaAsLin 2: Mallick et al. 2021, *PLoS Comput Biol* 17:e1009442.
- ANCOM-BC: Lin and Peddada 2020, *Nat Commun* 11.
- metagenomeSeq: Paulson et al. 2013, *Nat Methods* 10:1200.
- LEfSe: Segata et al. 2011, *Genome Biol* 12:R60.

Examples
--------
All are used alike. Here the cases have three times as much of the first of 200 features:

>>> case = np.arange(40) % 2
>>> counts = np.random.default_rng(0).poisson(50, (40, 200))
>>> counts[case == 1, 0] *= 3
>>> for selector in WilcoxonSelector, TTestSelector, Maaslin2Selector, AncombcSelector:
...     assert selector(q=0.001).fit(counts, case).get_support(indices=True).tolist() == [0]
>>> for selector in Ancombc2Selector, MetagenomeSeqSelector, LefseSelector, MicroecoLefseSelector:
...     assert selector().fit(counts, case).get_support()[0]
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from crossbiome.errors import InputError
from crossbiome.preprocess.checks import check_number, check_option
from crossbiome.stats.differential import ancombc, maaslin2
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.differential.lefse import LefseScores, lefse, microeco_lefse
from crossbiome.stats.differential.metagenomeseq import metagenomeseq
from crossbiome.stats.differential.ttest import linear_model, ttest
from crossbiome.stats.differential.wilcoxon import wilcoxon
from crossbiome.stats.multiple import adjust_p

Test = Callable[[np.ndarray, np.ndarray], Estimates]


class _Selector(SelectorMixin, BaseEstimator):
    """Keeps the features whose Benjamini-Hochberg q-value is below ``q``.

    Attributes
    ----------
    support_
        Which features are kept.
    q_values_
        1 for a feature that could not be tested.
    """

    def __init__(self, q: float = 0.05) -> None:
        self.q = q

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _read(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Dense values, and class codes from 0."""
        check_number(self, "q", most=1)
        values, labels = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(labels)
        names, classes = np.unique(labels, return_inverse=True)
        if len(names) < 2:
            raise InputError("Selecting features needs two classes; the samples hold one class.")
        return values if isinstance(values, np.ndarray) else values.toarray(), classes

    def _select(
        self, test: Test, values: np.ndarray, classes: np.ndarray, tested: np.ndarray | None = None
    ) -> Self:
        tested = np.count_nonzero(values, axis=0) > 0 if tested is None else tested
        contrasts = range(1 if classes.max() == 1 else 0, classes.max() + 1)
        p = np.full((len(contrasts), len(tested)), np.nan)
        if tested.any():
            for row, code in enumerate(contrasts):
                design = np.column_stack([np.ones(len(classes)), classes == code])
                p[row, tested] = test(values[:, tested], design).p
        self.q_values_ = np.nan_to_num(adjust_p(p), nan=1).min(axis=0)
        self.support_ = self.q_values_ < self.q
        return self


class WilcoxonSelector(_Selector):
    """The rank-sum test, with tie and continuity corrections; keeps q-values below ``q``."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._select(wilcoxon, *self._read(X, y))


class TTestSelector(_Selector):
    """Welch's t-test on the values as they are; keeps q-values below ``q``."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._select(ttest, *self._read(X, y))


class Maaslin2Selector(_Selector):
    """MaAsLin 2's linear model, on the ``scale`` log, ast or none; keeps q-values below ``q``."""

    def __init__(self, q: float = 0.05, scale: str = "log") -> None:
        self.q = q
        self.scale = scale

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_option(self, "scale", *maaslin2.SCALES)
        values, classes = self._read(X, y)
        if self.scale == "none" and _is_unbounded(values):
            return self._select(linear_model, values, classes)
        values = _abundances(values, "maaslin2, unless its scale is 'none',")
        return self._select(self._test, values, classes, maaslin2.common_enough(values))

    def _test(self, values: np.ndarray, design: np.ndarray) -> Estimates:
        return maaslin2.maaslin2(maaslin2.shares(values), design, scale=self.scale)


class AncombcSelector(_Selector):
    """ANCOM-BC; keeps q-values below ``q``. Takes counts, or fractions and ``depth``."""

    def fit(self, X: ArrayLike, y: ArrayLike, depth: ArrayLike | None = None) -> Self:
        values, classes = self._read(X, y)
        counts = _counts(values, depth, "ancombc")
        return self._select(ancombc.ancombc, counts, classes, ancombc.common_enough(counts))


class Ancombc2Selector(_Selector):
    """ANCOM-BC2; keeps q-values below ``q``, and never a structural zero.

    Takes counts, or fractions and ``depth``.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, depth: ArrayLike | None = None) -> Self:
        values, classes = self._read(X, y)
        counts = _counts(values, depth, "ancombc2")
        return self._select(ancombc.ancombc2, counts, classes, ancombc.common_enough(counts))


class MetagenomeSeqSelector(_Selector):
    """metagenomeSeq; keeps q-values below ``q``. Takes counts, or fractions and ``depth``."""

    def fit(self, X: ArrayLike, y: ArrayLike, depth: ArrayLike | None = None) -> Self:
        values, classes = self._read(X, y)
        return self._select(self._test, _counts(values, depth, "metagenomeseq"), classes)

    @staticmethod
    def _test(counts: np.ndarray, design: np.ndarray) -> Estimates:
        return metagenomeseq(counts, design[:, -1])


class LefseSelector(_Selector):
    """The original LEfSe: keeps *unadjusted* p-values below ``q`` with a score above ``lda``.

    Attributes
    ----------
    scores_
        The log10 effect size; 0 for a feature that failed the tests.
    """

    def __init__(self, q: float = 0.05, lda: float = 2.0, random_state: int | None = 0) -> None:
        self.q = q
        self.lda = lda
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_number(self, "lda", least=0)
        values, classes = self._read(X, y)
        rng = np.random.default_rng(self.random_state)
        found = self._score(_abundances(values, "lefse"), classes, rng)
        self.scores_ = np.nan_to_num(found.score)
        self.support_ = found.score > self.lda
        return self

    def _score(
        self, values: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> LefseScores:
        # Fractions keep their share of the whole sample, which a filter may have cut.
        totals = np.maximum(values.sum(axis=1, keepdims=True), 1)
        return lefse(1e6 * values / totals, classes, rng, alpha=self.q)


class MicroecoLefseSelector(LefseSelector):
    """microeco's LEfSe: keeps q-values below ``q`` with a score above ``lda``."""

    def _score(
        self, values: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> LefseScores:
        return microeco_lefse(1e6 * maaslin2.shares(values), classes, rng, alpha=self.q)


def _is_unbounded(values: np.ndarray) -> bool:
    """Negative values that batch correction of fractions cannot explain."""
    return bool(values.min() < 0 and np.abs(values).max() > 2)


def _abundances(values: np.ndarray, method: str) -> np.ndarray:
    """Batch correction can push a fraction below zero, which is read as absence."""
    if _is_unbounded(values):
        raise InputError(
            f"The selector {method} needs abundances, but the values run from {values.min():.3g} "
            f"to {values.max():.3g}. Select with wilcoxon or ttest."
        )
    return np.maximum(values, 0)


def _counts(values: np.ndarray, depth: ArrayLike | None, method: str) -> np.ndarray:
    values = _abundances(values, method)
    if (values == np.rint(values)).all() and (depth is None or values.max() > 1):
        return values
    if depth is None:
        raise InputError(
            f"The selector {method} models read counts, and these values are not whole numbers. "
            "Give --depth COLUMN or --depth NUMBER (in Python, pass depth to fit)."
        )
    if values.max() > 2:
        values = maaslin2.shares(values)
    return np.rint(values * np.reshape(depth, (-1, 1)))
