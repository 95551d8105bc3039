"""The options of each kind of simulation. The text under each is its help on the command line."""

from typing import TypedDict

from crossbiome.old_options import SharedOptions


class CohortDesignOptions(TypedDict, total=False):
    """What to simulate. The defaults are the settings of Gao's dissertation."""

    scenario: int
    """1: populations differ (default). 2: batch effects. 3: disease features differ."""
    phenotype: str
    """The outcome: binary (default), or a linear, quadratic, inverse or logistic number."""
    sizes: list[int] | str
    """Samples in each cohort, comma-separated; the last is the test cohort (default 100 each)."""
    features: int
    """Features in all (default 1267), or to take from each training template (default 1000)."""
    disease_features: int
    """Features that bear on the outcome (default 10)."""
    effect: float
    """Fold change of the disease features in cases (by scenario: 1.1, 1.025, 1.075)."""
    difference: float
    """How far training populations differ, from 0 (default in scenario 3) to 1 (in scenario 1)."""
    batch_mean: float
    """Shift of the training cohorts' log abundances, down and up (default 3 in scenario 2)."""
    batch_variance: float
    """Divides and multiplies the variance of their log abundances (default 2 in scenario 2)."""
    overlap: int
    """Disease features that the test cohort shares (default: three fifths in scenario 3)."""
    concentration: float
    """How alike people are (default 1e6, or 1e5 for a numeric phenotype; 80 resembles stool)."""
    reads: int
    """Reads in each sample (default 1000000)."""
    scale: float
    """The constant c of a numeric phenotype. By default the signal is three times the noise."""
    design_seed: int
    """Seed of the populations and disease features, to repeat one experiment (default: --seed)."""
    templates: list[str] | str | None
    """The cohort of TABLE for each simulated one, test last (default: all, alphabetically)."""
    outcome: str | None
    """Metadata column that marks the templates' controls."""
    control: list[str] | str | None
    """Build the templates from samples with these values of --outcome alone."""


class CohortOptions(CohortDesignOptions, SharedOptions, total=False):
    """Everything that ``simulate cohorts`` takes."""
