"""The options of ``gwas``. The text under each is its help on the command line."""

from pathlib import Path
from typing import TypedDict

from crossbiome.old_options import RunOptions, SampleOptions


class GenotypeOptions(TypedDict, total=False):
    """How to read the genotypes."""

    autosomes: str | int | None
    """The host, such as sheep or mouse, or its number of autosomes. Higher numbers stand for X, Y
    and MT. By default it is found from the file."""
    keep_failed: bool
    """Also use the sites that failed in the FILTER column of a VCF or .pvar file."""


class VariantOptions(GenotypeOptions, total=False):
    """Which variants to test."""

    maf: float
    """Least minor allele frequency among the people scanned (default 0.01)."""
    mac: float
    """Least number of copies of the minor allele (default 5)."""
    max_missing: float
    """Largest share of people without a call (default 0.1). They count as the variant's mean."""
    min_quality: float
    """Least imputation r², as the file states it or else as the dosages show it (default 0.4)."""
    hwe: float
    """Leave out variants whose exact Hardy-Weinberg p is below this, such as 1e-6. Off by
    default, because variants that differ between ancestries fail it."""
    variants: Path | str | None
    """A file with the ids of the variants to test, one a line."""


class AdjustmentOptions(TypedDict, total=False):
    """What the tests allow for."""

    covariates: list[str] | str | None
    """Metadata columns to adjust for, comma-separated. --cohort is adjusted for too."""
    covariate_file: list[Path] | None
    """A table of more covariates, such as ancestry's proportions.tsv. Repeatable."""
    condition: list[str] | str | None
    """Ids of variants to adjust for, comma-separated."""
    components: int | None
    """Principal components of the genotypes to adjust for. By default, up to 10 that stand out
    from the noise."""
    relatives: str
    """drop (default) leaves out people until no two are second-degree relatives or closer; keep
    only lists them."""
    structure: Path | str | None
    """Other genotypes of the same people in which to find relatives and components, such as the
    whole genome when one chromosome is scanned."""
    genomic_control: str
    """Divide each statistic by its feature's lambda: on, off, or auto (default), which does so
    only for the residual models."""


class ScanOptions(SampleOptions, RunOptions, VariantOptions, AdjustmentOptions, total=False):
    """Everything that ``gwas`` takes."""

    model: str
    """ordinal (default) tests quintiles; presence tests present against absent; linear; pearson
    and deviance correlate the ordinal model's residuals; distance tests whole communities."""
    transform: str
    """For the linear model: rank-normal (default), log, or none."""
    distance: str | None
    """For the distance model, unless TABLE is a distance matrix: bray-curtis (default), jaccard,
    aitchison or euclidean."""
    genotype_id: str | None
    """Metadata column that holds each sample's id in the genotypes. By default, the sample id."""
    features: list[str] | str | None
    """Test only these features, comma-separated."""
    min_prevalence: float
    """Test only the features that are present in this share of the people (default 0.2)."""
    threshold: float
    """The genome-wide threshold of p, which makes a hit (default 5e-8)."""
    clump_r2: float
    """A hit joins a stronger one's locus if their r² is at least this (default 0.1)."""
    clump_kb: float
    """And if they are at most so many kilobases apart (default 500)."""
    summary_statistics: bool
    """Also write every pair's exact estimates, one file a feature. Much slower."""
    scheduler: str | None
    """Address of a Dask scheduler, whose workers see the genotypes and --out at the same paths."""
