"""``longitudinal``: which features drive a time series?"""

from pathlib import Path
from typing import Unpack

import numpy as np

from crossbiome.cohorts.samples import group_names
from crossbiome.commands.frame import command
from crossbiome.commands.longitudinal import words as findings
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.commands.series_study import load_series
from crossbiome.data.study import Study
from crossbiome.errors import InputError, check_options, listing
from crossbiome.execution.cache import resume_file
from crossbiome.io.output.result import Result
from crossbiome.longitudinal.estimator import DeepLinkT
from crossbiome.old_options import AnalysisOptions
from crossbiome.options.declaring import Source
from crossbiome.stats.regression.design import build_design


@command
def longitudinal(
    table: Source = None,
    metadata: Source = None,
    *,
    time: str | None = None,
    outcome_feature: str | None = None,
    covariates: list[str] | str | None = None,
    fdr: float = 0.2,
    repeats: int = 100,
    network: str = "lstm",
    factors: int | None = None,
    threshold: str = "knockoff+",
    recipe: str = "default",
    min_prevalence: float = 0.1,
    cache: Path | str | None = None,
    out: Path | str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Select the features that drive a response over time, at a stated false discovery rate.

    Parameters
    ----------
    table, metadata
        As for `load_dataset`, with one sample for each subject and time.
    time
        The column of times: numbers or dates.
    outcome_feature
        A taxon of the table as the response, in place of ``outcome``.
    covariates
        Columns to adjust for. A ``cohort`` is one too.
    fdr, repeats, network, factors, threshold, recipe
        See `crossbiome.longitudinal.DeepLinkT`.
    min_prevalence
        Test only the taxa that are present in this share of the samples.
    cache
        A file that keeps finished repeats for later runs. By default, one beside ``out`` lasts
        until the result is saved, so that a killed run resumes.
    out
        A folder for the tables, figures and report.
    **options
        The shared options of `crossbiome.old_options.AnalysisOptions`.

    Returns
    -------
    Result
        With the tables ``selection``, ``repeats``, ``statistics``, ``knockoffs`` and
        ``trajectories``.
    """
    check_options(options, AnalysisOptions)
    check_out(out, options, table, metadata)
    if bool(options.get("outcome")) == bool(outcome_feature):
        raise InputError(
            "Name the response with either --outcome, for a column, or --outcome-feature, for a "
            "taxon of the table."
        )
    selector = DeepLinkT(
        fdr=fdr, repeats=repeats, network=network, factors=factors, threshold=threshold,
        recipe=recipe, seed=options.get("seed", 0), threads=options.get("threads"),
    )  # fmt: skip
    selector.check()
    series = load_series(
        table, metadata, options, time=time, min_prevalence=min_prevalence,
        outcome_feature=outcome_feature, covariates=covariates,
    )  # fmt: skip
    study, samples = series.study, series.samples
    if study.outcome is not None and study.outcome.kind == "multiclass":
        raise InputError(
            f"The response must be numbers or two classes, but {study.outcome} holds "
            f"{listing(study.outcome.classes)}. Name two with --case and --control."
        )
    with resume_file(cache, out) as resume:
        selector.set_params(cache=resume).fit(
            series.features.to_numpy(), samples["response"], subject=samples["subject"],
            time=samples["time"], covariates=_adjustments(study),
        )  # fmt: skip
        tables = findings.result_tables(series, selector)
        settings = {
            "time": time, "outcome_feature": outcome_feature, "covariates": covariates,
            "min_prevalence": min_prevalence, **selector.get_params(), "cache": cache, **options,
        }  # fmt: skip
        result = build_result(
            "longitudinal", study, tables, settings=settings,
            summary=findings.summarise(series, tables["selection"], fdr),
            notes=findings.selector_notes(series, selector),
            methods=findings.describe_methods(series, selector),
            response=findings.response_name(series), classes=group_names(study),
        )  # fmt: skip
        return save(result, out, options)


def _adjustments(study: Study) -> np.ndarray:
    terms = study.covariates
    if len(study.cohorts) > 1:
        terms = terms.assign(**{"--cohort": study.cohort})
    return build_design(terms, allow_collinear=True).matrix[:, 1:]
