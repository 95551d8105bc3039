"""A scan's own options, checked."""

from dataclasses import dataclass

from crossbiome.commands.gwas.filters import VariantFilter
from crossbiome.commands.gwas.null_models import MODELS, RESIDUAL_MODELS, TRANSFORMS
from crossbiome.data.ranges import check_range
from crossbiome.errors import InputError, choose

SUGGESTIVE = 1e-5
_SCREEN_MARGIN = 30
_MOST_CHANCE_HITS = 200_000
_RANGES = {
    "maf": (0, 0.5), "mac": (0, 10**9), "max_missing": (0, 1), "min_quality": (0, 1), "hwe": (0, 1),
    "min_prevalence": (0, 1), "threshold": (1e-300, 1), "clump_r2": (0, 1), "clump_kb": (0, 10**9),
    "components": (0, 100),
}  # fmt: skip
_CHOICES = {
    "model": MODELS, "transform": TRANSFORMS, "relatives": ("drop", "keep"),
    "genomic_control": ("auto", "on", "off"),
}  # fmt: skip


@dataclass(frozen=True)
class Settings(VariantFilter):
    """`crossbiome.scan_options.ScanOptions` explains them."""

    model: str = "ordinal"
    transform: str = "rank-normal"
    min_prevalence: float = 0.2
    components: int | None = None
    relatives: str = "drop"
    genomic_control: str = "auto"
    threshold: float = 5e-8
    clump_r2: float = 0.1
    clump_kb: float = 500
    summary_statistics: bool = False

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None:
                check_range(name, value, low, high)
        for name, known in _CHOICES.items():
            chosen = choose(getattr(self, name), known, f"--{name.replace('_', '-')}")
            object.__setattr__(self, name, chosen)
        if self.transform != Settings.transform and self.model != "linear":
            raise InputError("--transform applies only to --model linear.")

    def check_size(self, tests: int) -> None:
        if tests * self.threshold > _MOST_CHANCE_HITS:
            raise InputError(
                f"At --threshold {self.threshold:g}, chance alone gives more hits than the limit "
                f"of {_MOST_CHANCE_HITS:,}. For every pair's p-value, use --summary-statistics."
            )

    @property
    def corrects(self) -> bool:
        """Whether each z² is divided by lambda."""
        auto = self.genomic_control == "auto" and self.model in RESIDUAL_MODELS
        return auto or self.genomic_control == "on"

    @property
    def listed_p(self) -> float:
        return max(SUGGESTIVE, self.threshold)

    @property
    def screen_p(self) -> float:
        return min(1, _SCREEN_MARGIN * self.listed_p)
