"""Diversity within samples, distances between them, and tests on whole communities."""
