"""The tests of a variant against a feature. Each screens all pairs, and computes some exactly.

A scan multiplies centred dosages by a test's ``scores`` and by an orthonormal basis of the
covariates, in one matrix product. Every z is the normal deviate of a two-sided p-value.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from crossbiome.stats.ecology.distances import inner_products
from crossbiome.stats.quadratic_forms import ratio_deviates
from crossbiome.stats.regression.ordinal_score import ScoreModel

# A few patterns stand for a feature's weights if they make nobody's this many times too large.
_PATTERNS, _MOST_OVERSTATED = 8, 2.0
_MOST_AXES = 512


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


class Estimates(NamedTuple):
    effect: np.ndarray
    se: np.ndarray
    z: np.ndarray


class Test(Protocol):
    scores: np.ndarray
    """People x columns."""
    scales: np.ndarray
    """What else of the features its results depend on."""

    def screen(self, products: Products) -> np.ndarray:
        """Variants x features: nearly z²."""

    def exact(self, feature: int, products: Products) -> Estimates:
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

    def exact(self, feature: int, products: Products) -> Estimates:
        scores = products.scores[:, feature]
        variance, z = self._models[feature].test(products.dosages, scores)
        effect = scores / variance
        with np.errstate(invalid="ignore"):  # so that effect / se is z, also after the correction
            return Estimates(effect, np.where(z == 0, variance**-0.5, effect / z), z)


def _weight_patterns(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """People x patterns and patterns x features, whose product is nearly the weights."""
    relative = (weights / weights.mean(axis=1, keepdims=True)).astype(float)
    leading = np.linalg.eigh(relative @ relative.T)[1][:, -_PATTERNS:]
    patterns = np.linalg.qr(relative.T @ leading)[0]
    mixing = weights @ patterns
    nearly = mixing @ patterns.T
    own = ((nearly > _MOST_OVERSTATED * weights) | (nearly < weights / 2)).any(axis=1)
    mixing[own] = 0
    return (
        np.hstack([patterns, weights[own].T], dtype=np.float32),
        np.vstack([mixing.T, np.eye(len(weights))[own]], dtype=np.float32),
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

    def exact(self, feature: int, products: Products) -> Estimates:
        scores, squares = products.scores[:, feature].astype(float), self._squares(products)
        explained = np.minimum(scores**2 / squares, 1 - 1e-7)
        slope, se = scores / squares, np.sqrt((1 - explained) / (self._df * squares))
        z = -special.ndtri(special.stdtr(self._df, -np.abs(slope / se)))
        z = np.where(np.isinf(z), np.sqrt(self._chi_squares(explained)), z)
        length = self.scales[feature]
        return Estimates(slope * length, se * length, np.copysign(z, slope))

    def _chi_squares(self, explained: np.ndarray) -> np.ndarray:
        return (0.5 - self._df) * np.log1p(-np.minimum(explained, 1 - 1e-7))


class DistanceTest:
    """Whether people who differ more in dosage have more distant microbiomes.

    With K the people's adjusted inner products and e the adjusted dosages, the statistic is
    Σ e(i) e(j) K(i, j) / Σ e², over pairs of different people. The effect is PERMANOVA's R².
    """

    def __init__(self, distances: np.ndarray, basis: np.ndarray) -> None:
        self._basis, people = basis, len(basis)
        covariates = np.column_stack([np.full(people, people**-0.5), basis])
        values, axes = np.linalg.eigh(_adjusted(inner_products(distances), covariates))
        main = np.argsort(-np.abs(values))[:_MOST_AXES]
        self._total, values, axes = values.sum(), values[main], axes[:, main]
        self.scores, self.scales = axes.astype(np.float32), values.astype(np.float32)
        inner = axes * values @ axes.T
        self._own = inner.diagonal().astype(np.float32)
        np.fill_diagonal(inner, 0)
        null = np.linalg.eigvalsh(_adjusted(inner, covariates))
        self._ratios, self._deviates = ratio_deviates(
            null[np.argsort(np.abs(null))[covariates.shape[1] :]]
        )

    def screen(self, products: Products) -> np.ndarray:
        return np.square(self.exact(0, products).z)[:, None]

    def exact(self, feature: int, products: Products) -> Estimates:
        whole = np.square(products.scores) @ self.scales / products.unexplained
        own = np.square(products.residuals(self._basis)) @ self._own / products.unexplained
        log_p = special.log_ndtr(-np.interp(whole - own, self._ratios, self._deviates))
        z = -special.ndtri_exp(log_p - np.log(2))
        return Estimates(whole / self._total, np.full(len(z), np.nan), z)


def _adjusted(inner: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    inner -= covariates @ (covariates.T @ inner)
    inner -= inner @ covariates @ covariates.T
    return inner
