"""One model of every feature, for the questions that share their samples and covariates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crossbiome.commands.associate.designs import Question
from crossbiome.commands.associate.models import FEWEST_SUBJECTS, MODELS, Settings, families
from crossbiome.data.units import Matrix, dense
from crossbiome.execution.threads import thread_map
from crossbiome.stats.regression.counts import PRESENCE, ZERO
from crossbiome.stats.regression.nested import NullModel, TermTest
from crossbiome.stats.regression.newton import SEPARATION

ABSENT, RARE = "absent from these samples", "present in too few samples"

# Features are fitted in blocks whose arrays stay in the processor's cache.
_BLOCK_CELLS = 48_000


@dataclass(eq=False)
class Answers:
    """One term's tests, with one entry, row or matrix a feature. What cannot be had is NaN.

    Attributes
    ----------
    effect
        Each of the term's contrasts; in a count model, then each again for the zero part.
    separated
        The effects that would be infinite. What stands in for them serves only for pooling.
    residual_df
        Of t and F; infinite for the normal and chi-squared.
    adjustments
        The flags of `Adjustment`.
    """

    effect: np.ndarray
    covariance: np.ndarray
    separated: np.ndarray
    statistic: np.ndarray
    df: np.ndarray
    residual_df: np.ndarray
    p: np.ndarray
    n: np.ndarray
    status: np.ndarray
    adjustments: np.ndarray

    @classmethod
    def blank(cls, features: int, effects: int, samples: int, status: str = "") -> Answers:
        statistic, df, residual_df, p = np.full((4, features), np.nan)
        return cls(
            np.full((features, effects), np.nan), np.full((features, effects, effects), np.nan),
            np.zeros((features, effects), bool), statistic, df, residual_df, p,
            np.full(features, samples), np.full(features, status, dtype=object),
            np.zeros(features, int),
        )  # fmt: skip

    @property
    def se(self) -> np.ndarray:
        variance = np.diagonal(self.covariance, axis1=1, axis2=2)
        return np.sqrt(np.where(np.isnan(self.effect), np.nan, variance))

    def put(self, features: np.ndarray, part: Answers) -> None:
        """Overwrite the answers for these features."""
        for name, array in vars(self).items():
            array[features] = getattr(part, name)

    def fill(self, features: np.ndarray, question: Question, test: TermTest) -> None:
        """Enter a test of standardised columns, in the units of the metadata."""
        known = np.tile(question.places >= 0, len(test.parts))
        second = self.effect.shape[1] // 2
        places = np.concatenate(
            [question.places + second * (part in (ZERO, PRESENCE)) for part in test.parts]
        )[known]
        spread = np.tile(question.spread, len(test.parts))[known]
        covariance = test.covariance[:, known][:, :, known] / np.outer(spread, spread)
        self.effect[np.ix_(features, places)] = test.effect[:, known] / spread
        self.covariance[np.ix_(features, places, places)] = covariance
        self.separated[np.ix_(features, places)] = test.diverging[:, known]
        self.statistic[features], self.p[features] = test.statistic, test.p
        self.df[features], self.residual_df[features] = len(known), test.residual_df
        self.status[features] = test.status
        self.adjustments[features] |= test.adjustments
        if not known.any():
            self.status[features[(test.status == "") | (test.status == SEPARATION)]] = (
                "the reference level is absent, or follows from the covariates"
            )


def untestable(values: Matrix, subject: np.ndarray, min_prevalence: float) -> np.ndarray:
    """For each feature of samples x features, why it is too rare to test; or empty text."""
    present = (values != 0).astype(np.float32)
    samples = present.sum(axis=0)
    summing = sparse.csr_array((np.ones(len(subject), np.float32), (subject, range(len(subject)))))
    rare = ((summing @ present) > 0).sum(axis=0) < FEWEST_SUBJECTS
    rare |= samples < min_prevalence * len(subject) - 1e-9
    return np.select([samples == 0, rare], [ABSENT, RARE], "").astype(object)


def _keep_freed_memory() -> None:
    """Once glibc has freed a large array, it reuses smaller ones in place of fresh pages.

    See M_MMAP_THRESHOLD in mallopt(3). Those pages would take a third of the time of a fit.
    """
    np.empty(30 << 20, np.uint8)


def answer(
    name: str, values: Matrix, reads: np.ndarray | None, features: np.ndarray,
    posed: list[tuple[Question, Answers]], settings: Settings,
) -> None:  # fmt: skip
    """Fill in the answers for these features. ``values`` has the questions' samples as rows."""
    covariates = posed[0][0].base.covariates
    by_feature = values.T if isinstance(values, np.ndarray) else values.T.tocsr()

    def fit(block: np.ndarray) -> None:
        responses = np.ascontiguousarray(dense(by_feature[block]))
        width = 1 + covariates.shape[1]
        for rows, family in families(MODELS[name], responses, reads, width, settings):
            if isinstance(family, str):
                for _, answers in posed:
                    answers.status[block[rows]] = family
            elif len(rows):
                null = NullModel(family, covariates)
                for question, answers in posed:
                    robust = question.repeated or settings.is_robust(name)
                    clusters = question.clusters if robust else None
                    test = null.test(question.columns, settings.test, clusters)
                    answers.fill(block[rows], question, test)

    _keep_freed_memory()
    # Features with like numbers of zeros have models of one shape.
    features = features[np.argsort((values != 0).sum(axis=0)[features], kind="stable")]
    size = np.clip(_BLOCK_CELLS // len(covariates), 1, 500)
    thread_map(fit, np.array_split(features, -(-len(features) // size)))
