"""The options of ``simulate series``."""

from dataclasses import dataclass
from typing import Annotated, Literal

from crossbiome.errors import InputError
from crossbiome.options.declaring import Count, Options, Range
from crossbiome.options.running import SeededOptions
from crossbiome.options.series import SeriesOptions

_MOST_CELLS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class FactorOptions(Options):
    """The features, where they are simulated."""

    subjects: Count = 1
    """Independent series."""
    times: Count = 1000
    """Time points in each series."""
    features: Count = 500
    """Number of features."""
    factor_model: Literal["linear", "logistic"] = "linear"
    """How features follow the three latent factors."""
    factor_memory: float = 0.0
    """Autocorrelation of the raw factors, before they are smoothed."""
    confounded: bool = False
    """Add the mean of the latent factors to the response."""


@dataclass(frozen=True, kw_only=True)
class SimulateSeriesOptions(FactorOptions, SeriesOptions, SeededOptions):
    signals: Annotated[int, Range(0)] = 10
    """Features that drive the response."""
    amplitude: Annotated[float, Range(0, 10**6)] | None = None
    """Size of their effects: 10 by default, or 1 for each standard deviation of a real feature."""
    link: Literal["linear", "nonlinear"] = "linear"
    """The response is xb, or sin(xb) exp(xb), plus noise."""
    noise_memory: float = 0.0
    """Autocorrelation of the response's noise, whose variance is 1."""
    subject_sd: Annotated[float, Range(0, 10**6)] = 0.0
    """Standard deviation of the subjects' own levels of the response."""
    binary: bool = False
    """Report only whether the response is above its median."""

    @property
    def has_table(self) -> bool:
        return any(source is not None for source in (self.table, self.metadata, self.manifest))

    def check(self) -> None:
        super().check()
        if self.has_table:
            unused, subject = self.given(FactorOptions), "simulated features, and a TABLE was given"
        else:
            unused, subject = self.given(SeriesOptions), "a TABLE, and none was given"
        for name in unused:
            raise InputError(f"--{name.replace('_', '-')} describes {subject}.")
        for name, memory in (("factor", self.factor_memory), ("noise", self.noise_memory)):
            if not -1 < memory < 1:
                raise InputError(
                    f"--{name}-memory is a correlation between -1 and 1, not {memory:g}."
                )
        if self.subjects * self.times * self.features > _MOST_CELLS:
            raise InputError(f"--subjects x --times x --features must be at most {_MOST_CELLS:,}.")
