"""The default learner: one recipe for all diseases, made to hold in a cohort it has not seen."""

from crossbiome.models.default.classifier import DefaultClassifier

__all__ = ["DefaultClassifier"]
