"""A Breiman random forest that makes use of the zeros in microbiome tables."""

from crossbiome.models.forest.estimators import ForestClassifier, ForestRegressor

__all__ = ["ForestClassifier", "ForestRegressor"]
