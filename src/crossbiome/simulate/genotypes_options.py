"""The options of ``simulate genotypes``. The text under each is its help on the command line."""

from typing import TypedDict

from crossbiome.old_options import ReadOptions, RunOptions


class PopulationOptions(TypedDict, total=False):
    """The genotypes."""

    people: int
    """People to simulate (default 1000)."""
    variants: int
    """Variants, spread over 22 chromosomes (default 20000)."""
    populations: int
    """Ancestral populations (default 3)."""
    fst: float
    """How far each population has drifted from their common ancestor (default 0.1)."""
    admixture: float
    """Dirichlet parameter of ancestry: 0 for unmixed people, 1 for any mixture (default 0.3)."""
    spectrum: str
    """Of minor allele frequencies: neutral (default; rare ones abound) or uniform."""
    min_maf: float
    """Least expected minor allele frequency (default 0.01)."""
    siblings: float
    """Share of people who have a sibling in the sample (default 0)."""
    ld: float
    """Correlation of neighbouring variants, within runs of 16 (default 0)."""
    missing_calls: float
    """Share of calls that are missing (default 0)."""


class EffectOptions(TypedDict, total=False):
    """What the abundances depend on."""

    planted: int
    """Variants that each affect one feature (default 5)."""
    effect: float
    """Their log odds ratio for each copy, up and down in turn (default 0.6)."""
    ancestry_effect: float
    """Standard deviation of each population's shift of a feature, in log odds (default 0.5)."""
    resemblance: float
    """Correlation of siblings' abundances, beyond ancestry and planted variants (default 0.3)."""


class ReadAndRunOptions(ReadOptions, RunOptions, total=False):
    """How to read the table, and how to run."""


class GenotypeOptions(PopulationOptions, EffectOptions, ReadAndRunOptions, total=False):
    """Everything that ``simulate genotypes`` takes as keywords."""
