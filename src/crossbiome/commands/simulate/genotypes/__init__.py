"""Admixed genotypes, paired with abundances that some variants affect.

Writes genotypes.bed, .bim and .fam, abundance.tsv, metadata.tsv and truth.tsv.
"""
