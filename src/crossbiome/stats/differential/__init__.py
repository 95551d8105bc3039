"""Differential abundance, one module a method.

Each method takes ``values`` (samples x features) and either two groups or a ``design`` (samples x
columns, of full rank) whose first column is the intercept and whose last column is tested. It
returns `Estimates`, with one entry for each feature.
"""
