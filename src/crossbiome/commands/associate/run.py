"""Test every feature against many terms of the metadata."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from crossbiome.cohorts.samples import in_id_order, sample_notes
from crossbiome.commands.associate import words
from crossbiome.commands.associate.comparison import compare_models
from crossbiome.commands.associate.models import MODELS, ZEROS, Settings
from crossbiome.commands.associate.scan import scan
from crossbiome.commands.associate.tables import tabulate
from crossbiome.commands.associate.terms import covariate_columns, define_terms, term_columns
from crossbiome.commands.frame import command
from crossbiome.commands.loading import checked, design_of
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.data.dataset import Dataset
from crossbiome.data.study import Study, define_study, require_columns
from crossbiome.errors import InputError, check_options, choose
from crossbiome.execution.threads import limit_threads
from crossbiome.io.load import load_dataset
from crossbiome.io.output.result import Result
from crossbiome.io.sheets.covariate_files import join_covariate_files, listed_sources
from crossbiome.old_options import ReadOptions, SharedOptions, pick, split_list
from crossbiome.options.declaring import Source
from crossbiome.preprocess.complete import missing_notes
from crossbiome.stats.meta import ESTIMATORS, INTERVALS
from crossbiome.stats.regression.nested import TESTS


@command
def associate(
    table: Source = None,
    metadata: Source = None,
    *,
    terms: list[str] | str | None = None,
    covariates: list[str] | str | None = None,
    covariate_file: Source = None,
    covariate_id: str | None = None,
    reference: list[str] | str | None = None,
    model: list[str] | str | None = None,
    test: str = "auto",
    quantiles: int = 5,
    zeros: str = "both",
    robust: bool = False,
    keep_depth: bool = False,
    min_prevalence: float = 0.05,
    fdr: float = 0.05,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path | str | None = None,
    **options: Unpack[SharedOptions],
) -> Result:
    """Test every feature, and Shannon diversity, against each term, adjusted for covariates.

    Parameters
    ----------
    table, metadata
        The feature table and the sample sheet: paths or data frames.
    terms
        Metadata columns, each tested as a whole in a model of its own. ``a+b+c``, or the name of
        a covariate file without its ending, tests several columns together.
    covariates
        Metadata columns to adjust for. One that is also a term is tested given the others.
    covariate_file
        One or more tables of further columns, such as ancestry proportions. All are adjusted for,
        unless they are terms.
    covariate_id
        The metadata column with the ids that the covariate files use, if not the sample ids.
    reference
        Reference levels, as ``sex=male``. A column of numbers that has one is read as labels.
    model
        One or more of ordinal (the default), zinb, zip, hurdle-nb, hurdle-poisson, linear and
        rank; or ``all``. Several are compared, and the report leads with the first.
    test
        ``auto`` is the likelihood ratio, corrected where it would not hold its error rate. ``lr``,
        ``wald`` and ``score`` are the textbook tests. ``adjustments`` names each row's corrections.
    quantiles
        How many quantile groups the ordinal and rank models use.
    zeros
        In a count model: test the term in ``both`` parts, test it in the ``count`` part alone, or
        give the zero part no covariates (``constant``).
    robust
        Use sandwich errors even if no subject has several samples.
    keep_depth
        Do not thin counts whose depth goes with a term.
    min_prevalence
        Test features that are present in at least this share of a model's samples.
    fdr
        A test is significant when its q-value is below this.
    estimator, interval
        With ``cohort``: reml or dl for the variance between cohorts; wald or knapp-hartung.
    out
        A folder for the tables, figures and report.
    **options
        ``cohort``, ``subject``, ``where`` and the other shared options.

    Returns
    -------
    Result
        ``results`` has a row for each feature, term, cohort and model, with cohort ``pooled`` for
        the overall result; ``effects`` one for each level; and ``terms`` one for each term. With
        several models there are also ``comparison`` and ``model_ranks``.
    """
    check_options(options, SharedOptions)
    files = listed_sources(covariate_file)
    check_out(out, options, table, metadata, *files)
    models = [choose(name, [*MODELS, "all"], "model") for name in split_list(model) or ["ordinal"]]
    settings = Settings(
        tuple(MODELS if "all" in models else dict.fromkeys(models)), choose(test, TESTS, "test"),
        quantiles, choose(zeros, ZEROS, "--zeros"), robust, not keep_depth, min_prevalence, fdr,
        choose(estimator, ESTIMATORS, "estimator"), choose(interval, INTERVALS, "interval"),
        options.get("seed", 0),
    )  # fmt: skip
    _check(settings, split_list(terms))
    with limit_threads(options.get("threads")):
        study, columns = _load(
            table, metadata, split_list(terms), split_list(covariates), files, covariate_id, options
        )
    settings = replace(settings, models=_possible(study.dataset, settings, "all" in models))
    tested, adjusting, notes = define_terms(study, columns, split_list(reference))
    with limit_threads(options.get("threads")):
        scanned = scan(study, tested, adjusting, settings)
        tables = tabulate(study, scanned, settings)
        results = tables["results"]
        _require_tests(results)
        if len(settings.models) > 1:
            tables |= compare_models(study, tested, adjusting, results, settings)
    tables["terms"] = words.describe_terms(scanned, results, settings)
    notes += sample_notes(study) + words.design_notes(study, scanned, tables["terms"])
    notes += missing_notes(study.dataset, "Each feature is tested in the samples that have it.")
    given = {
        "terms": terms, "covariates": covariates, "covariate_file": files,
        "covariate_id": covariate_id, "reference": reference,
    }  # fmt: skip
    result = build_result(
        "associate", study, tables, notes=notes + words.model_notes(results, settings),
        summary=words.summary(results, tables["terms"], settings),
        settings=given | asdict(settings) | dict(options),
        methods=words.methods_paragraph(study, settings),
    )  # fmt: skip
    return save(result, out, options)


def _check(settings: Settings, terms: list[str]) -> None:
    if not terms:
        raise InputError("associate needs --terms, the metadata columns to test.")
    if not 0 < settings.fdr <= 1:
        raise InputError(f"--fdr is a share such as 0.05, not {settings.fdr:g}.")
    if not 0 <= settings.min_prevalence <= 1:
        raise InputError(f"--min-prevalence is a share such as 0.1, not {settings.min_prevalence}.")
    if not 2 <= settings.quantiles <= 100:
        raise InputError(f"--quantiles must lie between 2 and 100, not {settings.quantiles}.")
    if settings.zeros != "both" and all(MODELS[n].response != "counts" for n in settings.models):
        raise InputError("--zeros is for the count models, such as --model zinb.")


def _load(
    table: Source, metadata: Source, terms: list[str], covariates: list[str], files: list[Source],
    covariate_id: str | None, options: Mapping[str, Any],
) -> tuple[Study, dict[str, list[str]]]:  # fmt: skip
    """The samples that have every covariate, and the columns of each term."""
    untyped = {"categorical": None, "numeric": None}  # they may name a column of those files
    dataset = load_dataset(table, metadata, **pick(options, ReadOptions) | untyped)
    joined = join_covariate_files(dataset.metadata, files, covariate_id, types=options)
    named = dict.fromkeys(terms, "--terms") | dict.fromkeys(covariates, "--covariates")
    require_columns(replace(dataset, metadata=joined.metadata), named)
    columns = term_columns(terms, joined)
    adjusting, notes = covariate_columns(covariates, joined, columns)
    dataset = joined.recorded_in(dataset)
    dataset = replace(dataset, metadata=joined.metadata, notes=(*dataset.notes, *notes))
    study = define_study(dataset, covariates=adjusting, **design_of(dataset, options))
    return in_id_order(checked(study, options)), columns


def _possible(dataset: Dataset, settings: Settings, any_that_fit: bool) -> tuple[str, ...]:
    """The models to fit. Those that were named must suit the table."""
    counting = [name for name in settings.models if MODELS[name].response == "counts"]
    if any_that_fit and dataset.reads() is None:
        return tuple(name for name in settings.models if name not in counting)
    for name in counting:
        dataset.require_reads(f"--model {name}")
    return settings.models


def _require_tests(results: pd.DataFrame) -> None:
    if results["p"].isna().all():
        reasons = results.groupby("term")["status"].agg(lambda own: own.mode()[0]).head(10)
        listed = "; ".join(f"for {term!r}, {reason}" for term, reason in reasons.items())
        raise InputError(f"Nothing could be tested: {listed}. Try other terms or covariates.")
