"""How each learner's score is split among the columns that it sees."""

from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from crossbiome.data.units import Matrix
from crossbiome.models.explain.additive import Additive, sampled_shapley
from crossbiome.models.explain.blend import blend_background, explain_blend
from crossbiome.models.explain.tree_shap import arrivals, boosted_trees, forest_trees, tree_shap
from crossbiome.models.saved.familiarity import column_quantiles

Background: TypeAlias = dict[str, np.ndarray]
"""What an explanation compares a sample with, where the learner does not keep that itself."""


def background_of(learner: Any, X: Matrix) -> Background:
    """From the training samples as the learner saw them."""
    if hasattr(learner, "blend_"):
        return blend_background(learner, X)
    if hasattr(learner, "tree_sizes_"):
        return {}
    if hasattr(learner, "roots_"):
        return {"cover": arrivals(boosted_trees(learner, np.empty(0)), X)}
    return {"typical": column_quantiles(X, [0.5])[0]}


def explain_learner(learner: Any, X: np.ndarray, background: Background) -> Additive:
    """On the scale of the score: a probability of the second class, or the predicted value."""
    if hasattr(learner, "blend_"):
        return explain_blend(learner, X, background)
    classifies = hasattr(learner, "classes_")
    if hasattr(learner, "tree_sizes_"):
        return tree_shap(forest_trees(learner), X)
    if hasattr(learner, "roots_"):
        base, terms = tree_shap(boosted_trees(learner, background["cover"]), X)
    elif hasattr(learner, "coef_"):
        weights, typical = learner.coef_.ravel(), background["typical"]
        base, terms = weights @ typical, weights * (X - typical)
    else:
        score = (lambda rows: learner.predict_proba(rows)[:, 1]) if classifies else learner.predict
        return sampled_shapley(score, X, background["typical"])
    margin = Additive(base + np.asarray(learner.intercept_).item(), terms)
    return margin.through(expit) if classifies else margin
