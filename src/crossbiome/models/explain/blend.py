"""The default learner's score, traced from its derived features back to the input columns."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from crossbiome.data.units import Matrix
from crossbiome.models.default.blend import Blend
from crossbiome.models.default.coding import sample_moments
from crossbiome.models.explain.additive import Additive
from crossbiome.models.explain.tree_shap import forest_trees, tree_shap

_ROWS = 1024
_TRACE = 1e-100  # a claim that counts only where there is no other


def blend_background(learner: Any, X: Matrix) -> dict[str, np.ndarray]:
    """Each input column's prevalence, and each feature's mean level."""
    blocks = (X[first : first + _ROWS] for first in range(0, X.shape[0], _ROWS))
    levels = sum(_tables(learner.blend, block)[0].sum(axis=0) for block in blocks)
    return {"prevalence": (X != 0).sum(axis=0) / X.shape[0], "levels": levels / X.shape[0]}


def explain_blend(learner: Any, X: np.ndarray, background: dict[str, np.ndarray]) -> Additive:
    """Tree SHAP of each forest and the exact linear terms; then those of groups are passed on."""
    blend = learner.blend
    levels, *views = _tables(blend, X)
    (count, size), width = blend.guilds.shape, len(blend.coef)
    departures = levels - background["levels"]
    base, terms = blend.intercept + blend.coef @ background["levels"], blend.coef * departures
    members = blend.loadings.ravel(), blend.guilds.ravel(), np.arange(count + 1) * size
    guilds = sparse.csr_array(members, (count, width))
    of_guilds = np.zeros((len(X), count))
    for weight, forest, view in zip(blend.weights, blend.forests, views, strict=True):
        explained = tree_shap(forest_trees(forest), view)
        base += weight * (explained.base - 0.5)
        terms += weight * explained.terms[:, :width]
        if view.shape[1] > width:
            of_guilds += weight * explained.terms[:, width:]
    terms += _of_guilds(of_guilds, guilds, terms)
    # A clade's term goes to its members by their abundance or, if it is absent, their prevalence.
    claims = np.abs(X) + _TRACE * (background["prevalence"] + 1e-9)
    terms = _shared(terms, blend.coding.sums(X.shape[1]), claims)
    log_odds = Additive(learner.intercept_ + learner.slope_ * base, learner.slope_ * terms)
    return log_odds.through(expit)


def _tables(blend: Blend, X: Matrix) -> list[np.ndarray]:
    return blend.tables(blend.coding.values(X), sample_moments(X, blend.coding.abundances))


def _of_guilds(terms: np.ndarray, guilds: sparse.csr_array, direct: np.ndarray) -> np.ndarray:
    """A guild's term goes to the members whose ``direct`` terms push the score the same way."""
    up, down = (side.clip(0) + _TRACE for side in (direct, -direct))
    return _shared(terms.clip(min=0), guilds, up) + _shared(terms.clip(max=0), guilds, down)


def _shared(terms: np.ndarray, groups: sparse.csr_array, claims: np.ndarray) -> np.ndarray:
    """Samples x members, from the terms of ``groups`` x members, in proportion to ``claims``."""
    return claims * ((terms / (claims @ groups.T)) @ groups)
