"""Learners, pipelines and the model file."""
