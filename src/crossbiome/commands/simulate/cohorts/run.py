"""``simulate cohorts``: cohorts whose disease features are known."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.loading import design_of
from crossbiome.commands._frame.run import Run
from crossbiome.commands.simulate.cohorts.options import SimulateCohortsOptions
from crossbiome.commands.simulate.cohorts.scenarios import simulate_scenario, template_populations
from crossbiome.data.study import Study, define_study
from crossbiome.errors import counted
from crossbiome.io.load import read_dataset
from crossbiome.io.output.result import Result
from crossbiome.options.studies import TableInputs
from crossbiome.simulate.profiles import MANIFEST, PROFILES, write_profiles


@command(SimulateCohortsOptions)
def cohorts(options: SimulateCohortsOptions, run: Run) -> Result:
    """Simulate training cohorts and a test cohort whose disease features are known.

    The populations take after the cohorts of a table or, without one, are synthetic.

    Returns
    -------
    Result
        With the tables ``abundance``, ``metadata`` and ``truth``.

    Examples
    --------
    >>> made = crossbiome.simulate("cohorts", scenario=3, overlap=4, features=50)
    >>> int(made.truth["in_test"].sum())
    4
    """
    if options.given(TableInputs) or options.manifest is not None:
        study = _template_study(options)
        names = options.templates or study.cohorts
        run.options = options = options.completed(len(names))
        templates = template_populations(study, names, options.features)
        record: dict[str, Any] = {
            "templates": list(templates.index),
            "data": study.described(),
            "notes": study.dataset.notes,
        }
    else:
        run.options = options = options.completed()
        templates, record = None, {}
    simulation = simulate_scenario(options, templates)
    if options.profiles:
        run.add_files(partial(write_profiles, simulation.abundance, simulation.metadata))
    tables = {
        "abundance": simulation.abundance.reset_index(),
        "metadata": simulation.metadata.reset_index(),
        "truth": simulation.truth,
    }
    summary = _summary(options, simulation.abundance)
    return run.result(tables, summary=summary, constants=simulation.constants, **record)


def show(result: Result, options: SimulateCohortsOptions) -> None:
    out = Path(str(result.folder))
    binary = options.phenotype == "binary"
    outcome = "diagnosis --case case --control control" if binary else "phenotype"
    files = shlex.join(str(out / f"{name}.tsv") for name in ("abundance", "metadata"))
    print(result.record["summary"])
    print(f"Truth: {out / 'truth.tsv'}")
    if options.profiles:
        print(f"Profiles: {out / PROFILES}, with the training cohorts listed in {out / MANIFEST}")
    print(
        f"Next: crossbiome evaluate {files} --cohort study --outcome {outcome} "
        f"--out {shlex.quote(str(out / 'evaluation'))}"
    )


def _template_study(options: SimulateCohortsOptions) -> Study:
    dataset = read_dataset(options.table, options.metadata, options)
    conditions = list(options.where)
    if options.outcome:
        conditions.append(f"{options.outcome}={','.join(options.control)}")
    cohort = design_of(dataset, options)["cohort"]
    return define_study(dataset, cohort=cohort, subject="none", where=conditions)


def _summary(options: SimulateCohortsOptions, abundance: pd.DataFrame) -> str:
    values = "log relative abundances" if options.has_batches else "read counts"
    return (
        f"Scenario {options.scenario}: {counted(len(options.sizes) - 1, 'training cohort')} and a "
        f"test cohort, with {len(abundance):,} samples x {abundance.shape[1]:,} features as "
        f"{values}. The {options.phenotype} phenotype has "
        f"{counted(options.disease_features, 'disease feature')}, of which the test cohort shares "
        f"{options.overlap}."
    )
