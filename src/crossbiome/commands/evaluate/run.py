"""``evaluate``: how well does a model predict?"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.commands.evaluate.external import join_external, of_one_sheet
from crossbiome.commands.evaluate.leakage import leakage_table
from crossbiome.commands.frame import command
from crossbiome.commands.loading import checked, design_of
from crossbiome.commands.model_study import load_model_table, model_study, with_other_diseases
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.commands.winner import with_winner
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study, define_study
from crossbiome.errors import InputError, check_options
from crossbiome.evaluation.driver import Analyses
from crossbiome.evaluation.inputs import Inputs
from crossbiome.evaluation.runner import open_runner
from crossbiome.execution.threads import limit_threads
from crossbiome.io.inputs import is_path
from crossbiome.io.load import load_dataset
from crossbiome.io.output.result import Result
from crossbiome.io.sheets.manifest import listed_files
from crossbiome.model_options import EvaluateOptions
from crossbiome.models.pipeline.grid import chosen_recipes
from crossbiome.old_options import ReadOptions, pick
from crossbiome.options.declaring import Source
from crossbiome.preprocess.step import Sees

_MOST_PIPELINES = 24
# The other reading options describe the layout of one file.
_SHARED_WITH_TEST = ("taxonomy", "level", "synonyms", "exclude", "missing", "decimal")


@command
def evaluate(
    table: Source = None,
    metadata: Source = None,
    *,
    test: Source = None,
    test_metadata: Source = None,
    test_manifest: Source = None,
    test_where: list[str] | str | None = None,
    audit_leakage: bool = False,
    out: Path | str | None = None,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Measure how well one pipeline, or a few, predict held-out samples.

    Parameters
    ----------
    table, metadata
        As for `load_dataset`.
    test, test_metadata
        An external cohort. Its labels are looked up in ``metadata`` if it has no sheet of its own.
    test_manifest
        The external cohort as a manifest, in place of ``test``.
    test_where
        Conditions on the external samples; ``where`` applies to the others.
    audit_leakage
        Add the table ``leakage``: the AUC that preprocessing before the split would have claimed.
    out
        A folder for the tables, figures and report.
    **options
        See `EvaluateOptions`: ``outcome``, ``case``, ``cohort``, ``scheme``, ``model`` and more.

    Returns
    -------
    Result
        With the tables ``metrics``, ``predictions``, ``importance``, ``cohorts`` and ``left_out``;
        ``decisions`` for two classes; and those of the analyses in `ScrutinyOptions`.
    """
    check_options(options, EvaluateOptions)
    external_files = test, test_metadata, test_manifest, *listed_files(test_manifest)
    check_out(out, options, table, metadata, *external_files)
    options = with_winner(options)
    recipes = chosen_recipes(options)
    if len(recipes) > _MOST_PIPELINES:
        raise InputError(
            f"These options describe {len(recipes):,} pipelines, and evaluate shows at most "
            f"{_MOST_PIPELINES}. Use search, which also corrects the winner's score for its luck."
        )
    if audit_leakage and options.get("predictors"):
        raise InputError("--audit-leakage is about the features' steps. Leave --predictors out.")
    if test_manifest is not None and (test is not None or test_metadata is not None):
        raise InputError("Give either --test-manifest, or --test and its metadata, but not both.")
    internal = test is None and test_manifest is None
    if internal and (test_metadata is not None or test_where):
        raise InputError("--test-metadata and --test-where need --test, the external table.")
    with limit_threads(options.get("threads")):
        dataset = load_model_table(table, metadata, options)
        if internal:
            study, tested = model_study(dataset, options), None
        else:
            sheet = metadata if test_metadata is None and test is not None else test_metadata
            study, tested = _with_external(
                dataset, metadata, test, sheet, test_manifest, test_where, options
            )
            if len(study.dataset.features) < len(dataset.features):  # the test table chose them
                recipes = [replace(recipe, table_sees=Sees.FEATURES) for recipe in recipes]
        inputs = Inputs.of(study, recipes, options)
        external = None if tested is None else inputs.samples.isin(tested)
        analyses = Analyses(study, inputs, recipes, options, external)
        wider = with_other_diseases(dataset, inputs.target.outcome, options)
        with open_runner(inputs, options.get("scheduler")) as runner:
            tables, record = analyses.run(runner, wider)
        if audit_leakage:
            tables["leakage"] = leakage_table(
                inputs, recipes, analyses.schemes, tables["metrics"], options.get("scheduler")
            )
    settings = {"table": table, "metadata": metadata, "test": test} | options
    settings |= {"test_metadata": test_metadata, "test_where": test_where}
    settings["test_manifest"] = test_manifest
    return save(build_result("evaluate", study, tables, settings=settings, **record), out, options)


def _with_external(
    dataset: Dataset,
    metadata: Source,
    test: Source,
    test_metadata: Source,
    test_manifest: Source,
    test_where: list[str] | str | None,
    options: Mapping[str, Any],
) -> tuple[Study, pd.Index]:
    """One study of both tables, so that subjects and duplicates are traced across them."""
    reading = pick(options, ReadOptions)
    design = design_of(dataset, options)
    training = define_study(dataset, **design | {"subject": "none"})
    outcome = training.require_outcome("evaluate")
    try:
        shared = {name: value for name, value in reading.items() if name in _SHARED_WITH_TEST}
        shared["manifest"] = test_manifest
        if not dataset.units.is_abundance:
            shared["units"] = dataset.units
        external = load_dataset(test, test_metadata, like=dataset.taxonomy, **shared)
        external = define_study(external, outcome=outcome, subject="none", where=test_where).dataset
        sides = training.dataset, external
        if test_metadata is metadata or (is_path(metadata) and str(test_metadata) == str(metadata)):
            sides = of_one_sheet(*sides)
        joined, tested, cohort = join_external(*sides, design["cohort"])
    except InputError as error:
        raise InputError(f"--test: {error}") from error
    groups = {
        "cohort": cohort,
        "subject": design.get("subject"),
        "covariates": options.get("protect"),
    }
    return checked(define_study(joined, outcome=outcome, **groups), options), tested
