"""Genotypes in PLINK 1, PLINK 2, VCF, BCF and BGEN files, read a block of variants at a time."""

from crossbiome.io.genotypes.collection import Block, Genotypes
from crossbiome.io.genotypes.opening import open_genotypes
from crossbiome.io.genotypes.paths import GenotypeSource

__all__ = ["Block", "GenotypeSource", "Genotypes", "open_genotypes"]
