"""Genotypes in PLINK 1, PLINK 2, VCF, BCF and BGEN files, read a block of variants at a time."""

from crossbiome.io.genotypes.collection import Block, Genotypes, GenotypeSource, open_genotypes

__all__ = ["Block", "GenotypeSource", "Genotypes", "open_genotypes"]
