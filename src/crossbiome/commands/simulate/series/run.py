"""``simulate series``: time series whose response follows known features.

The designs are those of DeepLINK-T's paper.
"""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.run import Run
from crossbiome.commands._frame.series import load_series
from crossbiome.commands.simulate.series.options import FactorOptions, SimulateSeriesOptions
from crossbiome.errors import InputError, counted
from crossbiome.execution.seeds import derive_seed
from crossbiome.io.output.result import Result

_FACTORS, _FACTOR_CORRELATION, _CARRIED_OVER = 3, 0.9, 0.3
_LARGEST_EXPONENT = 700  # beyond it, exp overflows


@command(SimulateSeriesOptions)
def series(options: SimulateSeriesOptions, run: Run) -> Result:
    """Simulate features from latent factors and a response to a few, or plant one on a table.

    Returns
    -------
    Result
        With the tables ``abundance`` (on the scale that is modelled), ``metadata`` and ``truth``.

    Examples
    --------
    >>> made = crossbiome.simulate("series", subjects=4, times=10, features=20, signals=3)
    >>> len(made.metadata), len(made.truth)
    (40, 3)
    """
    if options.amplitude is None:
        run.options = options = replace(options, amplitude=1 if options.has_table else 10)
    random = np.random.default_rng(derive_seed(options.seed, "series"))
    record: dict[str, Any] = {}
    if options.has_table:
        real = load_series(options)
        samples = real.samples.sort_index().sort_values(["subject", "time"])
        samples = samples.rename(columns={"subject": "subject_id"})
        if pd.api.types.is_datetime64_any_dtype(samples["time"]):
            samples["time"] = samples["time"].astype(str)
        features, confounder = real.features.loc[samples.index], np.zeros(len(samples))
        drivers = ((features - features.mean()) / features.std()).fillna(0).to_numpy()
        record = {"data": real.study.described(), "notes": real.study.dataset.notes}
    else:
        features, samples, confounder = _draw_features(options, random)
        drivers = features.to_numpy()

    subject = pd.factorize(samples["subject_id"])[0]
    effects, response = _draw_response(options, drivers, subject, confounder, random)
    truth = pd.DataFrame({"feature": features.columns, "effect": effects})
    tables = {
        "abundance": features.rename_axis("sample_id").reset_index(),
        "metadata": samples.assign(response=response).rename_axis("sample_id").reset_index(),
        "truth": truth[effects != 0].reset_index(drop=True),
    }
    summary = (
        f"{counted(len(samples), 'sample')} of {counted(subject.max() + 1, 'subject')} "
        f"x {features.shape[1]:,} features, {len(tables['truth']):,} of which drive the response "
        f"through a {options.link} link."
    )
    return run.result(tables, summary=summary, **record)


def show(result: Result, options: SimulateSeriesOptions) -> None:
    out = Path(str(result.folder))
    files = shlex.join(str(out / f"{name}.tsv") for name in ("abundance", "metadata"))
    print(result.record["summary"])
    print(f"Truth: {out / 'truth.tsv'}")
    print(
        f"Next: crossbiome longitudinal {files} --subject subject_id --time time --outcome "
        f"response --out {shlex.quote(str(out / 'selection'))}"
    )


def _draw_features(
    options: FactorOptions, random: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The features, each sample's subject and time, and what the factors add to a response.

    Features are a function of three latent factors, plus standard normal noise.
    """
    subject = np.arange(options.subjects).repeat(options.times)
    factors = _draw_factors(subject, options.factor_memory, random)
    common = factors @ random.normal(size=(_FACTORS, options.features))
    if options.factor_model == "logistic":
        height, offset = random.normal(size=(2, options.features))
        common = height * special.expit(-(offset + common))
    ids = _names("sample", len(subject))
    values = common + random.normal(size=common.shape)
    samples = {
        "subject_id": _names("subject", options.subjects)[subject],
        "time": np.tile(np.arange(1, options.times + 1), options.subjects),
    }
    features = pd.DataFrame(values, index=ids, columns=_names("feature", options.features))
    return features, pd.DataFrame(samples, index=ids), options.confounded * factors.mean(axis=1)


def _draw_factors(subject: np.ndarray, memory: float, random: np.random.Generator) -> np.ndarray:
    order = np.arange(_FACTORS)
    raw = np.column_stack([_autoregression(subject, memory, random) for _ in order])
    raw = raw @ np.linalg.cholesky(_FACTOR_CORRELATION ** abs(order[:, None] - order)).T
    first = np.diff(subject, prepend=-1) != 0
    previous = np.where(first[:, None], raw, np.roll(raw, 1, axis=0))
    return _CARRIED_OVER * previous + (1 - _CARRIED_OVER) * raw


def _draw_response(
    options: SimulateSeriesOptions,
    features: np.ndarray,
    subject: np.ndarray,
    confounder: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The effects b, plus or minus ``amplitude`` for a few features, and ``link(x b)`` plus noise.

    Rows are in order of subject, then time.
    """
    assert options.amplitude is not None
    count = features.shape[1]
    if options.signals > count:
        raise InputError(
            f"--signals must lie between 0 and the {count:,} features, not {options.signals}."
        )
    effects = np.zeros(count)
    drivers = random.choice(count, options.signals, replace=False)
    effects[drivers] = options.amplitude * random.choice([-1, 1], options.signals)
    response = features @ effects
    if options.link == "nonlinear":
        response = np.sin(response) * np.exp(np.minimum(response, _LARGEST_EXPONENT))
    response += confounder + _autoregression(subject, options.noise_memory, random)
    response += options.subject_sd * random.normal(size=subject.max() + 1)[subject]
    return effects, (response > np.median(response)).astype(int) if options.binary else response


def _autoregression(subject: np.ndarray, memory: float, random: np.random.Generator) -> np.ndarray:
    """Noise of variance 1 in which each row follows its subject's previous one."""
    noise = random.normal(size=len(subject))
    for row in np.flatnonzero(np.diff(subject) == 0) + 1 if memory else ():
        noise[row] = memory * noise[row - 1] + (1 - memory**2) ** 0.5 * noise[row]
    return noise


def _names(stem: str, count: int) -> pd.Index:
    return pd.Index([f"{stem}_{number:0{len(str(count))}}" for number in range(1, count + 1)])
