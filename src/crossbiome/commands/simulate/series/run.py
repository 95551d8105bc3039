"""``simulate series``: time series whose response follows known features."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.saving import check_out, describe_study, package_versions, save
from crossbiome.commands.series_study import load_series
from crossbiome.data.journal import announce
from crossbiome.errors import InputError, check_options, counted
from crossbiome.execution.seeds import derive_seed
from crossbiome.io.output.result import Result
from crossbiome.old_options import SampleOptions, pick
from crossbiome.options.declaring import Source
from crossbiome.simulate.series import FactorDesign, ResponseDesign
from crossbiome.simulate.series_options import FactorOptions, ResponseOptions, SeriesOptions

_PLANTED_AMPLITUDE = 1.0


@command
def series(
    table: Source = None,
    metadata: Source = None,
    *,
    time: str | None = None,
    min_prevalence: float = 0.1,
    out: Path | str | None = None,
    **options: Unpack[SeriesOptions],
) -> Result:
    """Simulate features from latent factors and a response to a few, or plant one on a table.

    Parameters
    ----------
    table, metadata, time, min_prevalence
        Real series to plant signals on, as for `longitudinal`. By default, simulated ones.
    out
        A folder to write.
    **options
        See `SeriesOptions`.

    Returns
    -------
    Result
        With the tables ``abundance`` (on the scale that is modelled), ``metadata`` and ``truth``.
    """
    check_options(options, SeriesOptions)
    check_out(out, options, table, metadata)
    given = {name: value for name, value in options.items() if value is not None}
    seed = options.get("seed", 0)
    random = np.random.default_rng(derive_seed(seed, "series"))
    record: dict[str, Any] = {}
    if table is None and metadata is None and "manifest" not in given:
        _refuse(pick(given, SampleOptions) | {"time": time}, "a TABLE, and none was given")
        factors = FactorDesign(**pick(given, FactorOptions))
        design = ResponseDesign(**pick(given, ResponseOptions))
        features, samples, confounder = factors.draw(random)
        drivers, settings = features.to_numpy(), asdict(factors)
    else:
        _refuse(pick(given, FactorOptions), "simulated features, and a TABLE was given")
        design = ResponseDesign(**pick({"amplitude": _PLANTED_AMPLITUDE} | given, ResponseOptions))
        real = load_series(table, metadata, given, time=time, min_prevalence=min_prevalence)
        announce(real.study.dataset.notes)
        samples = real.samples.sort_index().sort_values(["subject", "time"])
        samples = samples.rename(columns={"subject": "subject_id"})
        if pd.api.types.is_datetime64_any_dtype(samples["time"]):
            samples["time"] = samples["time"].astype(str)
        features, confounder = real.features.loc[samples.index], np.zeros(len(samples))
        drivers = ((features - features.mean()) / features.std()).fillna(0).to_numpy()
        settings = {"time": time, "min_prevalence": min_prevalence}
        record["data"] = describe_study(real.study)

    subject = pd.factorize(samples["subject_id"])[0]
    effects, response = design.draw(drivers, subject, confounder, random)
    truth = pd.DataFrame({"feature": features.columns, "effect": effects})
    tables = {
        "abundance": features.rename_axis("sample_id").reset_index(),
        "metadata": samples.assign(response=response).rename_axis("sample_id").reset_index(),
        "truth": truth[effects != 0].reset_index(drop=True),
    }
    record |= {
        "summary": f"{counted(len(samples), 'sample')} of {counted(subject.max() + 1, 'subject')} "
        f"x {features.shape[1]:,} features, {len(tables['truth']):,} of which drive the response "
        f"through a {design.link} link.",
        "settings": {"kind": "series"} | settings | asdict(design),
        "seed": seed,
        "versions": package_versions(),
    }
    return save(Result("simulate", tables, record), out, options)


def _refuse(options: dict[str, Any], described: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} describes {described}.")
