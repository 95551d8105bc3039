"""The options of ``simulate series``. The text under each is its help on the command line."""

from typing import TypedDict

from crossbiome.old_options import SampleOptions


class FactorOptions(TypedDict, total=False):
    """The features, where they are simulated."""

    subjects: int
    """Independent series (default 1)."""
    times: int
    """Time points in each series (default 1000)."""
    features: int
    """Number of features (default 500)."""
    factor_model: str
    """How features follow the three latent factors: linear (default) or logistic."""
    factor_memory: float
    """Autocorrelation of the raw factors, before they are smoothed (default 0)."""
    confounded: bool
    """Add the mean of the latent factors to the response."""


class ResponseOptions(TypedDict, total=False):
    """The response."""

    signals: int
    """Features that drive the response (default 10)."""
    amplitude: float
    """Size of their effects: 10 by default, or 1 for each standard deviation of a real feature."""
    link: str
    """linear (default), or nonlinear for sin(xb) exp(xb)."""
    noise_memory: float
    """Autocorrelation of the response's noise, whose variance is 1 (default 0)."""
    subject_sd: float
    """Standard deviation of the subjects' own levels of the response (default 0)."""
    binary: bool
    """Report only whether the response is above its median."""


class TableOptions(SampleOptions, total=False):
    """Real series to plant signals on."""

    seed: int
    """Seed of all randomness (default 0)."""
    force: bool
    """Replace an earlier result at --out."""


class SeriesOptions(FactorOptions, ResponseOptions, TableOptions, total=False):
    """Everything that ``simulate series`` takes."""
