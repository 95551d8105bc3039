"""Fit a model on all samples and save it."""
