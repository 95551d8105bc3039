"""Datasets, outcomes, taxonomy, units and errors."""
