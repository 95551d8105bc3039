"""Genotypes in PLINK 1, PLINK 2, VCF, BCF and BGEN files, read a block of variants at a time."""

from crossbiome.io.genotypes.collection import Genotypes, VariantBlock
from crossbiome.io.genotypes.opening import open_genotypes
from crossbiome.io.genotypes.paths import GenotypeSource

__all__ = ["GenotypeSource", "Genotypes", "VariantBlock", "open_genotypes"]
