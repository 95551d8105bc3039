"""The models of `associate`, and the settings of a scan."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from crossbiome.stats.regression.counts import CountLikelihood
from crossbiome.stats.regression.gaussian import GaussianLikelihood
from crossbiome.stats.regression.nested import AUTO, Family
from crossbiome.stats.regression.ordinal import NO_VARIATION, OrdinalLikelihood, quantile_categories

FEWEST_SUBJECTS = 5
"""Needed in a level of a term, and among those who have a feature."""
ZEROS = ("both", "count", "constant")
TOO_FEW_COUNTS = "too few positive counts for the model"


@dataclass(frozen=True)
class Model:
    """What a model is called in a sentence, and what it reads.

    Attributes
    ----------
    response
        ``categories``, ``abundance`` or ``counts``.
    ratio
        What the exponential of an effect is; empty for a linear model.
    """

    title: str
    response: str
    ratio: str = ""
    hurdle: bool = False
    dispersed: bool = False

    @property
    def minds_depth(self) -> bool:
        """Whether shallow samples, with their extra zeros, would look like an effect."""
        return self.response == "categories" or self.hurdle


MODELS = {
    "ordinal": Model("proportional-odds regression", "categories", "odds ratio"),
    "zinb": Model(
        "zero-inflated negative binomial regression", "counts", "rate ratio", False, True
    ),
    "zip": Model("zero-inflated Poisson regression", "counts", "rate ratio"),
    "hurdle-nb": Model("negative binomial hurdle regression", "counts", "rate ratio", True, True),
    "hurdle-poisson": Model("Poisson hurdle regression", "counts", "rate ratio", True),
    "linear": Model("linear regression", "abundance"),
    "rank": Model("linear regression", "categories"),
}


@dataclass(frozen=True)
class Settings:
    """Checked and spelt canonically; `crossbiome.associate` describes each."""

    models: tuple[str, ...] = ("ordinal",)
    test: str = AUTO
    quantiles: int = 5
    zeros: str = "both"
    robust: bool = False
    thin: bool = True
    min_prevalence: float = 0.05
    fdr: float = 0.05
    estimator: str = "reml"
    interval: str = "wald"
    seed: int = 0

    def is_robust(self, model: str) -> bool:
        """Whether a model has sandwich errors even where no subject has several samples.

        Real reads follow none of the count distributions, whose own errors are far too small.
        """
        return self.robust or (self.test == AUTO and MODELS[model].response == "counts")


def families(
    model: Model, values: np.ndarray, reads: np.ndarray | None, width: int, settings: Settings
) -> Iterator[tuple[np.ndarray, Family | str]]:
    """The features (rows of ``values``) whose models have one shape, or the reason for none.

    ``width`` is the number of coefficients that the covariates and the intercept take.
    """
    if model.response == "counts" and reads is not None:
        yield from _count_families(model, values, np.log(reads), width, settings.zeros)
        return
    if model.response == "categories":
        values = quantile_categories(values.T, settings.quantiles).T
    spread = values.std(axis=1)
    varies = spread > 1e-12 * np.abs(values).max(axis=1)
    yield np.flatnonzero(~varies), NO_VARIATION
    if not model.ratio:
        centred = values[varies] - values[varies].mean(axis=1, keepdims=True)
        likelihood = partial(GaussianLikelihood, centred / spread[varies, None])
        yield np.flatnonzero(varies), Family(likelihood, unit=spread[varies])
        return
    highest = values.max(axis=1)
    for code in np.unique(highest[varies]):
        rows = np.flatnonzero(highest == code)
        others = np.array([len(codes) - np.bincount(codes).max() for codes in values[rows]])
        yield rows, Family(partial(OrdinalLikelihood, values[rows]), informative=others)


def _count_families(
    model: Model, counts: np.ndarray, offset: np.ndarray, width: int, zeros: str
) -> Iterator[tuple[np.ndarray, Family | str]]:
    """Each part needs two samples a coefficient. Fewer zeros get no covariates of their own."""
    absent, needed = (counts == 0).sum(axis=1), max(2 * (width + 1), FEWEST_SUBJECTS)
    shapes = np.select(
        [counts.shape[1] - absent < needed, absent == 0, (absent < needed) | (zeros == "constant")],
        [TOO_FEW_COUNTS, "none", "constant"], "full",
    )  # fmt: skip
    for shape in np.unique(shapes).tolist():
        rows = np.flatnonzero(shapes == shape)
        likelihood = partial(
            CountLikelihood, counts[rows], offset=offset, hurdle=model.hurdle,
            dispersed=model.dispersed, zero_part=shape,
        )  # fmt: skip
        mixture = shape == "full" and not model.hurdle
        family = Family(
            likelihood, outliers=True, first_part_only=zeros == "count", several_maxima=mixture
        )
        yield rows, shape if shape == TOO_FEW_COUNTS else family
