"""Each feature's model without any variant, and the test of a variant that follows from it.

A test screens all pairs, and computes some exactly. A scan multiplies centred dosages by the test's
``scores`` and by an orthonormal basis of the covariates, in one matrix product. Every z is the
normal deviate of a two-sided p-value.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.commands.gwas.options import RESIDUAL_MODELS, GwasOptions
from crossbiome.data.dataset import Dataset
from crossbiome.data.units import dense
from crossbiome.errors import InputError
from crossbiome.execution.threads import thread_map
from crossbiome.stats.carriers import CarrierLaw
from crossbiome.stats.ecology.distances import inner_products
from crossbiome.stats.missing import filled, prevalence
from crossbiome.stats.quadratic_forms import ratio_deviates
from crossbiome.stats.regression.linear import unexplained
from crossbiome.stats.regression.ordinal import (
    NO_VARIATION,
    OrdinalFit,
    cumulative_probabilities,
    fit_ordinal,
    quantile_categories,
)
from crossbiome.stats.regression.ordinal_score import ScoreModel

# A few patterns stand for a feature's weights if they make nobody's this many times too large.
_PATTERNS, _MOST_OVERSTATED = 8, 2.0
_MOST_AXES = 512
_LEAST_OUTSIDE_A_CATEGORY = 10
_MOST_CELLS = 2 * 10**8  # people x features; the models take 60 bytes for each


class Products(NamedTuple):
    """Of some variants."""

    dosages: np.ndarray
    scores: np.ndarray
    """Their products with a test's ``scores``."""
    on_basis: np.ndarray
    squares: np.ndarray
    unexplained: np.ndarray
    """The part of ``squares`` that the covariates leave."""

    def take(self, rows: np.ndarray) -> "Products":
        return Products(*(part[rows] for part in self))

    def residuals(self, basis: np.ndarray) -> np.ndarray:
        fitted = self.on_basis @ basis.T
        return np.subtract(self.dosages, fitted, out=fitted)


class PairEstimates(NamedTuple):
    effect: np.ndarray
    se: np.ndarray
    z: np.ndarray


class PairTest(Protocol):
    scores: np.ndarray
    """People x columns."""
    scales: np.ndarray
    """What else of the features its results depend on."""

    def screen(self, products: Products) -> np.ndarray:
        """Variants x features: nearly z²."""

    def exact(self, feature: int, products: Products) -> PairEstimates:
        """NaN where the pair cannot be tested."""


class OrdinalTest:
    """The score test. The screen takes V as Σ w e², with e the dosages' unweighted residuals."""

    def __init__(self, models: list[ScoreModel], basis: np.ndarray) -> None:
        self._models, self._basis = models, basis
        self.scores = np.array([model.residuals for model in models], np.float32).T
        weights = np.array([model.weights * model.overfit for model in models])
        self.scales = weights.sum(axis=1)
        self._patterns, self._mixing = _weight_patterns(weights)

    def screen(self, products: Products) -> np.ndarray:
        residuals = products.residuals(self._basis)
        variance = np.square(residuals, out=residuals) @ self._patterns @ self._mixing
        return np.square(products.scores) / variance

    def exact(self, feature: int, products: Products) -> PairEstimates:
        scores = products.scores[:, feature]
        variance, z = self._models[feature].test(products.dosages, scores)
        effect = scores / variance
        with np.errstate(invalid="ignore"):  # so that effect / se is z, also after the correction
            return PairEstimates(effect, np.where(z == 0, variance**-0.5, effect / z), z)


def _weight_patterns(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """People x patterns and patterns x features, whose product is nearly the weights."""
    relative = (weights / weights.mean(axis=1, keepdims=True)).astype(float)
    leading = np.linalg.eigh(relative @ relative.T)[1][:, -_PATTERNS:]
    patterns = np.linalg.qr(relative.T @ leading)[0]
    mixing = weights @ patterns
    nearly = mixing @ patterns.T
    unmatched = ((nearly > _MOST_OVERSTATED * weights) | (nearly < weights / 2)).any(axis=1)
    mixing[unmatched] = 0
    return (
        np.hstack([patterns, weights[unmatched].T], dtype=np.float32),
        np.vstack([mixing.T, np.eye(len(weights))[unmatched]], dtype=np.float32),
    )


class LinearTest:
    """The t-test of a slope. Unless ``adjusted``, the dosages are not freed of the covariates."""

    def __init__(self, residuals: np.ndarray, covariates: int, *, adjusted: bool) -> None:
        self.scales, self._adjusted = np.linalg.norm(residuals, axis=0), adjusted
        self.scores = (residuals / self.scales).astype(np.float32)
        self._df = len(residuals) - 2 - (covariates if adjusted else 0)

    def _squares(self, products: Products) -> np.ndarray:
        return products.unexplained if self._adjusted else products.squares

    def screen(self, products: Products) -> np.ndarray:
        return self._chi_squares(np.square(products.scores) / self._squares(products)[:, None])

    def exact(self, feature: int, products: Products) -> PairEstimates:
        scores, squares = products.scores[:, feature].astype(float), self._squares(products)
        explained = np.minimum(scores**2 / squares, 1 - 1e-7)
        slope, se = scores / squares, np.sqrt((1 - explained) / (self._df * squares))
        z = -special.ndtri(special.stdtr(self._df, -np.abs(slope / se)))
        z = np.where(np.isinf(z), np.sqrt(self._chi_squares(explained)), z)
        length = self.scales[feature]
        return PairEstimates(slope * length, se * length, np.copysign(z, slope))

    def _chi_squares(self, explained: np.ndarray) -> np.ndarray:
        return (0.5 - self._df) * np.log1p(-np.minimum(explained, 1 - 1e-7))


class DistanceTest:
    """Whether people who differ more in dosage have more distant microbiomes.

    With K the people's adjusted inner products and e the adjusted dosages, the statistic is
    Σ e(i) e(j) K(i, j) / Σ e², over pairs of different people. The effect is PERMANOVA's R².
    Its law is that for a normal e, made heavier where few people carry the variant.
    """

    def __init__(self, distances: np.ndarray, basis: np.ndarray) -> None:
        self._basis, people = basis, len(basis)
        covariates = np.column_stack([np.full(people, people**-0.5), basis])
        values, axes = np.linalg.eigh(_adjusted(inner_products(distances), covariates))
        main = np.argsort(-np.abs(values))[:_MOST_AXES]
        self._total, values, axes = values.sum(), values[main], axes[:, main]
        self.scores, self.scales = axes.astype(np.float32), values.astype(np.float32)
        inner = axes * values @ axes.T
        self._diagonal = inner.diagonal().astype(np.float32)
        np.fill_diagonal(inner, 0)
        inner = _adjusted(inner, covariates)
        null = np.linalg.eigvalsh(inner)
        self._ratios, self._deviates = ratio_deviates(
            null[np.argsort(np.abs(null))[covariates.shape[1] :]]
        )
        unexplained = 1 - basis.shape[1] / (people - 1)
        self._carriers = CarrierLaw(inner, self._ratios, self._deviates, unexplained)

    def screen(self, products: Products) -> np.ndarray:
        return np.square(self.exact(0, products).z)[:, None]

    def exact(self, feature: int, products: Products) -> PairEstimates:
        whole = np.square(products.scores) @ self.scales / products.unexplained
        with_self = (
            np.square(products.residuals(self._basis)) @ self._diagonal / products.unexplained
        )
        normal = np.interp(whole - with_self, self._ratios, self._deviates)
        cubes = np.vecdot(np.square(products.dosages), products.dosages)
        skew = cubes * np.sqrt(len(self._basis)) / products.squares**1.5
        log_p = special.log_ndtr(-self._carriers.corrected(normal, skew))
        z = -special.ndtri_exp(log_p - np.log(2))
        return PairEstimates(whole / self._total, np.full(len(z), np.nan), z)


def _adjusted(inner: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    inner -= covariates @ (covariates.T @ inner)
    inner -= inner @ covariates @ covariates.T
    return inner


@dataclass(frozen=True, eq=False)
class NullModels:
    """``features`` has a row for each, with its ``status``; the rest is of those ``tested``."""

    features: pd.DataFrame
    test: PairTest
    codes: list[np.ndarray] = field(default_factory=list)
    fits: list[OrdinalFit] = field(default_factory=list)

    @property
    def tested(self) -> np.ndarray:
        return self.features.loc[self.features["status"] == "", "feature"].to_numpy()


def scaled_design(basis: np.ndarray) -> np.ndarray:
    """The covariates with unit variance, as `fit_ordinal` likes them."""
    return np.asfortranarray(basis * np.sqrt(len(basis)))


def distance_model(distances: np.ndarray, name: str, basis: np.ndarray) -> NullModels:
    features = pd.DataFrame({"feature": [name], "prevalence": np.nan, "status": ""})
    return NullModels(features, DistanceTest(distances, basis.astype(np.float32)))


def feature_models(
    dataset: Dataset, excused: np.ndarray, basis: np.ndarray, options: GwasOptions
) -> NullModels:
    """``excused`` says why a feature is not to be tested, or is empty. ``basis`` is orthonormal
    and spans the covariates."""
    model, min_prevalence = options.model, options.min_prevalence
    present = prevalence(dataset.values)
    rare = np.where(present < min_prevalence - 1e-12, "too rare", "")
    status = np.where(excused == "", rare, excused).astype(object)
    features = pd.DataFrame({"feature": dataset.features, "prevalence": present})
    common = np.flatnonzero(status == "")
    _check_size(len(common), len(basis), min_prevalence)
    values = dense(filled(dataset.relative()[:, common])).astype(float)
    if model == "linear":
        responses = _transformed(values, options.transform)
        residuals = _residuals(responses, basis)
        varying = np.isfinite(unexplained(residuals, responses))
        status[common[~varying]] = NO_VARIATION
        _require_any(status)
        test = LinearTest(residuals[:, varying], basis.shape[1], adjusted=True)
        return NullModels(features.assign(status=status), test)

    design = scaled_design(basis)
    small_design = np.ascontiguousarray(design, np.float32)

    def fit(column: np.ndarray) -> str | tuple[np.ndarray, OrdinalFit, ScoreModel | np.ndarray]:
        codes = (column != 0).astype(int) if model == "presence" else quantile_categories(column)
        if len(codes) - np.bincount(codes).max() < _LEAST_OUTSIDE_A_CATEGORY:
            return "nearly all samples are in one category"
        if not (null := fit_ordinal(codes, design)).converged:
            return null.status
        cumulative = cumulative_probabilities(null, design)
        if model in RESIDUAL_MODELS:
            return codes, null, ordinal_residuals(codes, cumulative, str(model))
        scored = ScoreModel(codes, cumulative, small_design)
        if scored.weights.sum() < 1:
            return "the covariates predict it perfectly"
        return codes.astype(np.int8), null, scored

    fitted = thread_map(fit, np.ascontiguousarray(values.T), description="Null models")
    status[common] = [outcome if isinstance(outcome, str) else "" for outcome in fitted]
    _require_any(status)
    codes, fits, parts = map(list, zip(*(f for f in fitted if not isinstance(f, str)), strict=True))
    features["status"] = status
    if model in RESIDUAL_MODELS:
        centred = _residuals(np.column_stack(parts), basis[:, :0])
        return NullModels(features, LinearTest(centred, 0, adjusted=False), codes, fits)
    return NullModels(features, OrdinalTest(parts, basis.astype(np.float32)), codes, fits)


def ordinal_residuals(codes: np.ndarray, cumulative: np.ndarray, kind: str) -> np.ndarray:
    """Pearson's or the deviance residuals, with the categories counted 0, 1, 2, ..."""
    chances = np.maximum(np.diff(cumulative), 1e-15)
    levels = np.arange(chances.shape[1])
    expected = chances @ levels
    if kind == "pearson":
        variance = np.vecdot(chances, np.square(levels - expected[:, None]))
        return (codes - expected) / np.sqrt(variance)
    return np.sign(codes - expected) * np.sqrt(-2 * np.log(chances[np.arange(len(codes)), codes]))


def _transformed(values: np.ndarray, transform: str) -> np.ndarray:
    if transform == "rank-normal":
        return special.ndtri((pd.DataFrame(values).rank().to_numpy() - 0.5) / len(values))
    if transform == "none":
        return values
    if (values < 0).any():
        raise InputError("--transform log needs values that are not negative. Use rank-normal.")
    return np.log2(values + np.where(values > 0, values, values.max()).min(axis=0) / 2)


def _residuals(responses: np.ndarray, basis: np.ndarray) -> np.ndarray:
    centred = responses - responses.mean(axis=0)
    return centred - basis @ (basis.T @ centred)


def _check_size(features: int, people: int, min_prevalence: float) -> None:
    if not features:
        raise InputError(
            f"No feature is present in {100 * min_prevalence:g}% of the people. Lower "
            "--min-prevalence, or choose a coarser --level."
        )
    if features * people > _MOST_CELLS:
        raise InputError(
            f"{features:,} features of {people:,} people are over the limit of {_MOST_CELLS:,} "
            "values. Raise --min-prevalence, or choose some with --features."
        )


def _require_any(status: np.ndarray) -> None:
    if (status != "").all():
        raise InputError(f"No feature can be tested: {'; '.join(sorted(set(status)))}.")
