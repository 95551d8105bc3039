"""The options of ``diversity``."""

from dataclasses import dataclass

from crossbiome.options.declaring import Count, Names
from crossbiome.options.running import SeededOptions
from crossbiome.options.studies import Permutations, PoolingOptions, StudyOptions, TableInputs


@dataclass(frozen=True, kw_only=True)
class DiversityOptions(TableInputs, StudyOptions, PoolingOptions, SeededOptions):
    covariates: Names = ()
    """Metadata columns to adjust for, comma-separated. PERMANOVA tests them too."""
    reference: str | None = None
    """The outcome class that the others are compared with, as CLASS or OUTCOME=CLASS (default: the
    control, or else the largest)."""
    distance: Names = ()
    """One or more, comma-separated: bray-curtis (the default for abundances), jaccard, aitchison,
    euclidean."""
    rarefy: Count | None = None
    """Draw this many reads from each sample, and leave out the samples with fewer."""
    keep_depth: bool = False
    """Do not thin the deeper samples where sequencing depth goes with the outcome."""
    log_alpha: bool = False
    """Model the logarithm of each alpha diversity index."""
    marginal: bool = False
    """Adjust each PERMANOVA term for all others. By default each is adjusted for those before it,
    in the order cohort, covariates, outcome."""
    permutations: Permutations = 999
    """Shuffles for the p-values of PERMANOVA, the dispersion test and MiRKAT."""
