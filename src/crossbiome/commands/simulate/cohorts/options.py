"""The options of ``simulate cohorts``. The defaults are the settings of Gao's dissertation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, LiteralString, Self

from crossbiome.errors import InputError
from crossbiome.options.declaring import Names, Range, Share
from crossbiome.options.running import SeededOptions
from crossbiome.options.studies import SampleOptions, TableInputs

_EFFECTS = {1: 1.1, 2: 1.025, 3: 1.075}
_MOST_COHORTS = 1000


@dataclass(frozen=True, kw_only=True)
class TemplateOptions(SampleOptions):
    """Real cohorts to take after."""

    templates: Names = ()
    """The cohort of TABLE for each simulated one, test last (default: all, alphabetically)."""
    outcome: str | None = None
    """Metadata column that marks the templates' controls."""
    control: Names = ()
    """Build the templates from samples with these values of --outcome alone."""


@dataclass(frozen=True, kw_only=True)
class SimulateCohortsOptions(TableInputs, TemplateOptions, SeededOptions):
    scenario: Annotated[int, Range(1, 3)] = 1
    """1: populations differ. 2: batch effects. 3: disease features differ."""
    phenotype: Literal["binary", "linear", "quadratic", "inverse", "logistic"] = "binary"
    """The outcome: two classes, or a number of this shape."""
    sizes: Annotated[Sequence[int] | LiteralString, Range(2, 10**6)] = ()
    """Samples in each cohort, comma-separated; the last is the test cohort (default 100 each)."""
    features: Annotated[int, Range(2, 10**6)] | None = None
    """Features in all (default 1267), or to take from each training template (default 1000)."""
    disease_features: Annotated[int, Range(1, 10**6)] = 10
    """Features that bear on the outcome."""
    effect: Annotated[float, Range(1, 10**6)] | None = None
    """Fold change of the disease features in cases (by scenario: 1.1, 1.025, 1.075)."""
    difference: Share | None = None
    """How far training populations differ, from 0 (default in scenario 3) to 1 (in scenario 1)."""
    batch_mean: Annotated[float, Range(0, 100)] | None = None
    """Shift of the training cohorts' log abundances, down and up (default 3 in scenario 2)."""
    batch_variance: Annotated[float, Range(1, 100)] | None = None
    """Divides and multiplies the variance of their log abundances (default 2 in scenario 2)."""
    overlap: Annotated[int, Range(0, 10**6)] | None = None
    """Disease features that the test cohort shares (default: three fifths in scenario 3)."""
    concentration: Annotated[float, Range(1, 10**12)] | None = None
    """How alike people are (default 1e6, or 1e5 for a numeric phenotype; 80 resembles stool)."""
    reads: Annotated[int, Range(1, 10**12)] = 1_000_000
    """Reads in each sample."""
    scale: Annotated[float, Range(0, 1e100)] | None = None
    """The constant c of a numeric phenotype. By default the signal is three times the noise."""
    design_seed: int | None = None
    """Seed of the populations and disease features, to repeat one experiment (default: --seed)."""
    profiles: bool = False
    """Also write a MetaPhlAn profile for each sample, and a manifest of the training cohorts."""

    @property
    def has_batches(self) -> bool:
        return self.scenario == 2 or self.batch_mean is not None or self.batch_variance is not None

    def check(self) -> None:
        super().check()
        self._check_templates()
        binary = self.phenotype == "binary"
        for name, applies, reason in (
            ("effect", binary, "a numeric phenotype, whose size --scale sets"),
            ("scale", not binary, "a binary phenotype, whose size --effect sets"),
            ("difference", self.scenario != 2, "scenario 2, which has one population"),
        ):
            if getattr(self, name) is not None and not applies:
                raise InputError(f"--{name} does not apply to {reason}.")
        if self.sizes and not 2 <= len(self.sizes) <= _MOST_COHORTS:
            raise InputError(
                f"--sizes needs one number for each of 2 to {_MOST_COHORTS} cohorts, such as "
                "100,100,100. The last is the test cohort."
            )
        if (self.overlap or 0) > self.disease_features:
            raise InputError(
                f"--overlap {self.overlap} is more than the {self.disease_features} disease "
                "features. Lower it, or raise --disease-features."
            )
        if self.profiles and self.out is None:
            raise InputError("--profiles writes files. Give --out a folder for them.")
        if self.profiles and self.has_batches:
            raise InputError(
                "--profiles writes percentages, and simulated batch effects stay on the log scale. "
                "Choose scenario 1 or 3, without --batch-mean and --batch-variance."
            )

    def _check_templates(self) -> None:
        hint = " To choose the simulated outcome, use --phenotype."
        if self.table is None and self.metadata is None and self.manifest is None:
            for name in self.given(TemplateOptions):
                raise InputError(
                    f"--{name.replace('_', '-')} describes template cohorts, and no TABLE was "
                    f"given.{hint if name == 'outcome' else ''}"
                )
        if bool(self.outcome) != bool(self.control):
            raise InputError(
                "--outcome and --control go together: they pick the samples that the templates "
                f"are built from.{hint}"
            )
        if self.subject not in (None, "none"):
            raise InputError(
                "--subject does not apply to templates, which pool their samples. To keep one "
                "sample of each person, use --where."
            )

    def completed(self, templates: int = 0) -> Self:
        """With the defaults of the scenario, for so many templates. None then does not apply."""
        if templates == 1 and self.scenario == 1:
            raise InputError(
                "Scenario 1 needs different populations, and there is one template. Name the "
                "column that tells the templates apart with --cohort, or choose scenario 2 or 3."
            )
        if templates > 1 and self.sizes and templates != len(self.sizes):
            raise InputError(
                f"--sizes gives {len(self.sizes)} cohorts, but there are {templates} templates. "
                "Name one for each cohort with --templates; a name may be repeated."
            )
        binary, disease = self.phenotype == "binary", self.disease_features
        defaults: dict[str, Any] = {
            "sizes": (100,) * (templates if templates > 1 else 3),
            "features": 1000 if templates else 1267,
            "effect": _EFFECTS[self.scenario] if binary else None,
            "difference": {1: 1, 3: 0}.get(self.scenario),
            "overlap": disease * 3 // 5 if self.scenario == 3 else disease,
            "concentration": 1e6 if binary else 1e5,
            "design_seed": self.seed,
        }
        if self.has_batches:
            defaults["batch_mean"] = 3 if self.scenario == 2 else 0
            defaults["batch_variance"] = 2 if self.scenario == 2 else 1
        return replace(self, **defaults | self.given())
