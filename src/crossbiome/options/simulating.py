"""The options of simulated genotypes, and of the abundances that are paired with them."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from crossbiome.options.declaring import Options, Range, Share

People: TypeAlias = Annotated[int, Range(2, 1_000_000)]
Variants: TypeAlias = Annotated[int, Range(1, 100_000_000)]
Populations: TypeAlias = Annotated[int, Range(1, 50)]


@dataclass(frozen=True, kw_only=True)
class PopulationOptions(Options):
    """The genotypes."""

    people: People = 1000
    """People to simulate."""
    variants: Variants = 20_000
    """Variants, spread over 22 chromosomes."""
    populations: Populations = 3
    """Ancestral populations."""
    fst: Annotated[float, Range(0.0001, 0.9)] = 0.1
    """How far each population has drifted from their common ancestor."""
    admixture: Annotated[float, Range(0, 1000)] = 0.3
    """Dirichlet parameter of ancestry: 0 for unmixed people, 1 for any mixture."""
    spectrum: Literal["neutral", "uniform"] = "neutral"
    """Of ancestral minor allele frequencies. The neutral density is 1/p, so rare ones abound."""
    min_maf: Annotated[float, Range(0.0001, 0.4)] = 0.01
    """The least minor allele frequency that the sample is expected to have."""
    siblings: Share = 0.0
    """Share of people who have one full sibling in the sample."""
    ld: Share = 0.0
    """Correlation of neighbouring variants given ancestry, within runs of 16."""
    missing_calls: Annotated[float, Range(0, 0.9)] = 0.0
    """Share of calls that are missing."""


@dataclass(frozen=True, kw_only=True)
class PlantingOptions(Options):
    """What the abundances depend on."""

    planted: Annotated[int, Range(0, 1000)] = 5
    """Variants that each affect one feature."""
    effect: Annotated[float, Range(-20, 20)] = 0.6
    """Their log odds ratio for each copy of the effect allele, up and down in turn."""
    ancestry_effect: Annotated[float, Range(0, 20)] = 0.5
    """Standard deviation of each population's shift of a feature, in log odds."""
    resemblance: Share = 0.3
    """Correlation of siblings' abundances, beyond ancestry and planted variants."""
