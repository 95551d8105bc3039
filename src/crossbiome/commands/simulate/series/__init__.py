"""Time series whose response follows known features.

Writes abundance.tsv, metadata.tsv and truth.tsv. Without TABLE the features are simulated.
"""
