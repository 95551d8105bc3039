"""Time series whose response follows known features: the designs of DeepLINK-T's paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.errors import InputError, choose

_FACTORS, _FACTOR_CORRELATION, _CARRIED_OVER = 3, 0.9, 0.3
_LARGEST_EXPONENT = 700  # beyond it, exp overflows
_MOST_CELLS = 100_000_000


@dataclass
class FactorDesign:
    """Features that are a function of three latent factors, plus standard normal noise."""

    subjects: int = 1
    times: int = 1000
    features: int = 500
    factor_model: str = "linear"
    factor_memory: float = 0.0
    confounded: bool = False

    def __post_init__(self) -> None:
        self.factor_model = choose(self.factor_model, ("linear", "logistic"), "factor model")
        _check_memory("--factor-memory", self.factor_memory)
        sizes = self.subjects, self.times, self.features
        if min(sizes) < 1 or self.subjects * self.times * self.features > _MOST_CELLS:
            raise InputError(
                "--subjects, --times and --features must each be at least 1, and their product at "
                f"most {_MOST_CELLS:,}."
            )

    def draw(self, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
        """The features, each sample's subject and time, and what the factors add to a response."""
        subject = np.arange(self.subjects).repeat(self.times)
        factors = self._factors(subject, random)
        common = factors @ random.normal(size=(_FACTORS, self.features))
        if self.factor_model == "logistic":
            height, offset = random.normal(size=(2, self.features))
            common = height * special.expit(-(offset + common))
        ids = _names("sample", len(subject))
        values = common + random.normal(size=common.shape)
        samples = {
            "subject_id": _names("subject", self.subjects)[subject],
            "time": np.tile(np.arange(1, self.times + 1), self.subjects),
        }
        features = pd.DataFrame(values, index=ids, columns=_names("feature", self.features))
        return features, pd.DataFrame(samples, index=ids), self.confounded * factors.mean(axis=1)

    def _factors(self, subject: np.ndarray, random: np.random.Generator) -> np.ndarray:
        order = np.arange(_FACTORS)
        raw = np.column_stack([_autoregression(subject, self.factor_memory, random) for _ in order])
        raw = raw @ np.linalg.cholesky(_FACTOR_CORRELATION ** abs(order[:, None] - order)).T
        first = np.diff(subject, prepend=-1) != 0
        previous = np.where(first[:, None], raw, np.roll(raw, 1, axis=0))
        return _CARRIED_OVER * previous + (1 - _CARRIED_OVER) * raw


@dataclass
class ResponseDesign:
    """``link(x b)`` plus noise, where b is plus or minus ``amplitude`` for a few features."""

    signals: int = 10
    amplitude: float = 10.0
    link: str = "linear"
    noise_memory: float = 0.0
    subject_sd: float = 0.0
    binary: bool = False

    def __post_init__(self) -> None:
        self.link = choose(self.link, ("linear", "nonlinear"), "link")
        _check_memory("--noise-memory", self.noise_memory)
        for name, value in (("--amplitude", self.amplitude), ("--subject-sd", self.subject_sd)):
            if not 0 <= value <= 1e6:
                raise InputError(f"{name} must lie between 0 and 1,000,000, not {value:g}.")

    def draw(
        self, features: np.ndarray, subject: np.ndarray, confounder: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
        """Each feature's effect, and the response. Rows are in order of subject, then time."""
        count = features.shape[1]
        if not 0 <= self.signals <= count:
            raise InputError(
                f"--signals must lie between 0 and the {count:,} features, not {self.signals}."
            )
        effects = np.zeros(count)
        drivers = random.choice(count, self.signals, replace=False)
        effects[drivers] = self.amplitude * random.choice([-1, 1], self.signals)
        response = features @ effects
        if self.link == "nonlinear":
            response = np.sin(response) * np.exp(np.minimum(response, _LARGEST_EXPONENT))
        response += confounder + _autoregression(subject, self.noise_memory, random)
        response += self.subject_sd * random.normal(size=subject.max() + 1)[subject]
        return effects, (response > np.median(response)).astype(int) if self.binary else response


def _autoregression(subject: np.ndarray, memory: float, random: np.random.Generator) -> np.ndarray:
    """Noise of variance 1 in which each row follows its subject's previous one."""
    noise = random.normal(size=len(subject))
    for row in np.flatnonzero(np.diff(subject) == 0) + 1 if memory else ():
        noise[row] = memory * noise[row - 1] + (1 - memory**2) ** 0.5 * noise[row]
    return noise


def _check_memory(option: str, memory: float) -> None:
    if not -1 < memory < 1:
        raise InputError(f"{option} is a correlation between -1 and 1, not {memory:g}.")


def _names(stem: str, count: int) -> pd.Index:
    return pd.Index([f"{stem}_{number:0{len(str(count))}}" for number in range(1, count + 1)])
