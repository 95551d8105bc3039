"""Learners, pipelines and the model file."""

from crossbiome.models.forest import ForestClassifier, ForestRegressor

__all__ = ["ForestClassifier", "ForestRegressor"]
