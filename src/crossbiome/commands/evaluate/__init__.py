"""Measure how well a model predicts, in cohorts that it has not seen."""
