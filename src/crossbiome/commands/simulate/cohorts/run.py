"""``crossbiome.simulate("cohorts")``: cohorts whose disease features are known."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.commands.frame import command
from crossbiome.commands.loading import design_of
from crossbiome.commands.saving import check_out, describe_study, package_versions, save
from crossbiome.data.journal import announce
from crossbiome.data.study import Study, define_study
from crossbiome.errors import InputError, check_options, counted
from crossbiome.io.load import load_dataset
from crossbiome.io.output.result import Result
from crossbiome.old_options import ReadOptions, SampleOptions, pick, split_list
from crossbiome.options.declaring import Source
from crossbiome.simulate.communities import template_populations
from crossbiome.simulate.design import Design, complete_design
from crossbiome.simulate.options import CohortOptions
from crossbiome.simulate.profiles import write_profiles
from crossbiome.simulate.scenarios import simulate_scenario


@command
def cohorts(
    table: Source = None,
    metadata: Source = None,
    *,
    profiles: bool = False,
    out: Path | str | None = None,
    **options: Unpack[CohortOptions],
) -> Result:
    """Simulate training cohorts and a test cohort whose disease features are known.

    Parameters
    ----------
    table, metadata
        Real cohorts to take after: paths, DataFrames, or a Dataset. By default the populations
        are synthetic.
    profiles
        Also write a MetaPhlAn profile for each sample, and a manifest of the training cohorts.
    out
        A folder to write.
    **options
        See `CohortOptions`.

    Returns
    -------
    Result
        With the tables ``abundance``, ``metadata`` and ``truth``.
    """
    check_options(options, CohortOptions)
    check_out(out, options, table, metadata)
    record: dict[str, Any] = {}
    if table is None and metadata is None and options.get("manifest") is None:
        _refuse_template_options(options)
        design, templates = complete_design(options), None
    else:
        study = _template_study(table, metadata, dict(options))
        names = split_list(options.get("templates")) or study.cohorts
        design = complete_design(options, len(names))
        templates = template_populations(study, names, design.features)
        announce(study.dataset.notes)
        record = {"templates": list(templates.index), "data": describe_study(study)}

    if profiles:
        _check_profiles(design, out)
    simulation = simulate_scenario(design, templates)
    tables = {
        "abundance": simulation.abundance.reset_index(),
        "metadata": simulation.metadata.reset_index(),
        "truth": simulation.truth,
    }
    selection = {name: options.get(name) for name in ("cohort", "outcome", "control", "where")}
    record |= {
        "summary": _summary(design, simulation.abundance),
        "settings": {"kind": "cohorts"} | asdict(design) | selection,
        "seed": design.seed,
        "constants": simulation.constants,
        "versions": package_versions(),
    }
    add_files = partial(write_profiles, simulation.abundance, simulation.metadata)
    return save(Result("simulate", tables, record), out, options, add_files if profiles else None)


def _check_profiles(design: Design, out: Path | str | None) -> None:
    if out is None:
        raise InputError("--profiles writes files. Give --out a folder for them.")
    if design.batch_mean is not None:
        raise InputError(
            "--profiles writes percentages, and simulated batch effects stay on the log scale. "
            "Choose scenario 1 or 3, without --batch-mean and --batch-variance."
        )


def _refuse_template_options(options: CohortOptions) -> None:
    of_templates = {"templates", "outcome", "control", *SampleOptions.__annotations__}
    for name, value in options.items():
        if name in of_templates and value is not None:
            hint = " To choose the simulated outcome, use --phenotype." if name == "outcome" else ""
            raise InputError(
                f"--{name.replace('_', '-')} describes template cohorts, and no TABLE was "
                f"given.{hint}"
            )


def _template_study(table: Source, metadata: Source, options: dict[str, Any]) -> Study:
    outcome, control = options.get("outcome"), split_list(options.get("control"))
    if bool(outcome) != bool(control):
        raise InputError(
            "--outcome and --control go together: they pick the samples that the templates are "
            "built from. To choose the simulated outcome, use --phenotype."
        )
    dataset = load_dataset(table, metadata, **pick(options, ReadOptions))
    selection = design_of(dataset, options)
    where = selection.get("where", [])
    conditions = [where] if isinstance(where, str) else list(where)
    if outcome:
        conditions.append(f"{outcome}={','.join(control)}")
    if options.get("subject") not in (None, "none"):
        raise InputError(
            "--subject does not apply to templates, which pool their samples. To keep one sample "
            "of each person, use --where."
        )
    return define_study(dataset, cohort=selection["cohort"], subject="none", where=conditions)


def _summary(design: Design, abundance: pd.DataFrame) -> str:
    values = "read counts" if design.batch_mean is None else "log relative abundances"
    return (
        f"Scenario {design.scenario}: {counted(len(design.sizes) - 1, 'training cohort')} and a "
        f"test cohort, with {len(abundance):,} samples x {abundance.shape[1]:,} features as "
        f"{values}. The {design.phenotype} phenotype has "
        f"{counted(design.disease_features, 'disease feature')}, of which the test cohort shares "
        f"{design.overlap}."
    )
