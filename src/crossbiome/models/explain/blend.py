"""The default learner's score, traced from its derived features back to the input columns."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from crossbiome.data.units import Matrix
from crossbiome.models.default.blend import Blend, _views
from crossbiome.models.default.coding import sample_moments
from crossbiome.models.explain.additive import Additive
from crossbiome.models.explain.tree_shap import tree_shap
from crossbiome.models.explain.trees import forest_trees

_ROWS = 1024
_TRACE = 1e-100  # a claim that counts only where there is no other


def blend_background(learner: Any, X: Matrix) -> dict[str, np.ndarray]:
    """Each input column's prevalence, and each feature's mean level."""
    blocks = (X[first : first + _ROWS] for first in range(0, X.shape[0], _ROWS))
    levels = sum(_coded(learner.blend, block)[2].sum(axis=0) for block in blocks)
    return {"prevalence": (X != 0).sum(axis=0) / X.shape[0], "levels": levels / X.shape[0]}


def explain_blend(learner: Any, X: np.ndarray, background: dict[str, np.ndarray]) -> Additive:
    """Tree SHAP of each forest and the exact linear terms; then those of groups are passed on."""
    blend = learner.blend
    coded, width = _coded(blend, X), len(blend.coef)
    departures = coded[2] - background["levels"]
    base, terms = blend.intercept + blend.coef @ background["levels"], blend.coef * departures
    starts = np.arange(width + 1) * blend.guilds.shape[1]
    guilds = sparse.csr_array(
        (blend.loadings.ravel(), blend.guilds.ravel(), starts), (width, width)
    )
    views = _views(*coded, blend.guilds, blend.loadings)
    for weight, forest, view in zip(blend.weights, blend.forests, views, strict=True):
        own = tree_shap(forest_trees(forest), view)
        base += weight * (own.base - 0.5)
        terms += weight * own.terms[:, :width]
        if view.shape[1] > width:
            terms += weight * _of_guilds(own.terms[:, width:], guilds, departures)
    # A clade's term goes to its members by their abundance or, if it is absent, their prevalence.
    claims = np.abs(X) + _TRACE * (background["prevalence"] + 1e-9)
    terms = _shared(terms, blend.coding.sums(X.shape[1]), claims)
    return Additive(learner.intercept_ + learner.slope_ * base, learner.slope_ * terms).through(
        expit
    )


def _coded(blend: Blend, X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = blend.coding.values(X)
    relative = blend.coding.relative(values, sample_moments(X, blend.coding.abundances))
    return values, relative, blend.coding.levels(relative)


def _of_guilds(terms: np.ndarray, guilds: sparse.csr_array, departures: np.ndarray) -> np.ndarray:
    """A guild's term goes to the members that depart from their mean on the side that it does."""
    is_high = departures @ guilds.T > 0
    above, below = (side.clip(0) + _TRACE for side in (departures, -departures))
    return _shared(terms * is_high, guilds, above) + _shared(terms * ~is_high, guilds, below)


def _shared(terms: np.ndarray, groups: sparse.csr_array, claims: np.ndarray) -> np.ndarray:
    """Samples x members, from the terms of ``groups`` x members, in proportion to ``claims``."""
    return claims * ((terms / (claims @ groups.T)) @ groups)
