"""Estimate admixture proportions and principal components from genotypes.

proportions.tsv and components.tsv go into --covariate-file as they stand.
"""
