"""Training cohorts and a test cohort whose disease features are known.

Writes abundance.tsv, metadata.tsv and truth.tsv. Without TABLE the populations are synthetic.
"""
