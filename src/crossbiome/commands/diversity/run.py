"""Alpha and beta diversity, by cohort and pooled."""

from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import (
    alpha_indices,
    alpha_notes,
    choose_distances,
    distance_notes,
    rarefied,
    require_one_block,
)
from crossbiome.cohorts.samples import (
    check_permutations,
    check_sample_count,
    in_id_order,
    sample_columns,
    sample_notes,
)
from crossbiome.commands.diversity.beta import AXES, beta_diversity
from crossbiome.commands.diversity.depth import at_even_depth
from crossbiome.commands.diversity.effects import outcome_effects
from crossbiome.commands.diversity.model import define_model
from crossbiome.commands.diversity.words import describe_methods, summarise
from crossbiome.commands.frame import command
from crossbiome.commands.loading import design_of, load_study
from crossbiome.commands.saving import build_result, check_out, save
from crossbiome.errors import InputError, check_options, choose
from crossbiome.execution.threads import limit_threads
from crossbiome.io.output.result import Result
from crossbiome.old_options import AnalysisOptions
from crossbiome.options.declaring import Source
from crossbiome.stats.meta import ESTIMATORS, INTERVALS


@command
def diversity(
    table: Source = None,
    metadata: Source = None,
    *,
    covariates: list[str] | str | None = None,
    reference: str | None = None,
    distance: list[str] | str | None = None,
    rarefy: int | None = None,
    log_alpha: bool = False,
    marginal: bool = False,
    permutations: int = 999,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path | str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Result:
    """Compare alpha and beta diversity, in each cohort and pooled over cohorts.

    Parameters
    ----------
    table, metadata
        Paths or frames; ``table`` may be a `Dataset`.
    covariates
        Metadata columns to adjust for. PERMANOVA tests them too.
    reference
        The class that the others are compared with; by default the control, or else the largest.
    distance
        Any of ``bray-curtis`` (the default), ``jaccard``, ``aitchison`` and ``euclidean``.
    rarefy
        Draw this many reads from each sample, and leave out the samples with fewer.
    log_alpha
        Model the logarithm of each index.
    marginal
        Adjust each PERMANOVA term for all others. By default each is adjusted for those before
        it, in the order cohort, covariates, outcome.
    estimator, interval
        Of the meta-analysis: ``reml`` or ``dl``; ``wald`` or ``knapp-hartung``.
    out
        A folder for the tables, figures and report.
    **options
        The shared options of `crossbiome.old_options.AnalysisOptions`. The outcome may be binary,
        multiclass, numeric or absent.

    Returns
    -------
    A result with the tables ``alpha``, ``alpha_effects``, ``ordination``, ``axes``,
    ``axis_effects``, ``permanova``, ``dispersion`` and ``mirkat``.
    """
    check_options(options, AnalysisOptions)
    check_out(out, options, table, metadata)
    check_permutations(permutations)
    estimator = choose(estimator, ESTIMATORS, "estimator")
    interval = choose(interval, INTERVALS, "interval")
    seed = options.get("seed", 0)
    study = in_id_order(load_study(table, metadata, options, covariates=covariates))
    check_sample_count(study, "diversity")
    require_one_block(study.dataset)
    metrics = choose_distances(distance, study.dataset.units)
    if rarefy is not None:
        study = rarefied(study, rarefy, seed)
    model = define_model(study, design_of(study.dataset, options)["cohort"], reference)

    def effects(measures: pd.DataFrame) -> pd.DataFrame:
        return outcome_effects(measures, study, model, estimator=estimator, interval=interval)

    with limit_threads(options.get("threads")):
        alpha = alpha_indices(study.dataset)
        even, thinning = at_even_depth(alpha, study, model, seed)
        tables = {
            "alpha": sample_columns(study).join(alpha),
            "alpha_effects": effects(np.log(even.where(even > 0)) if log_alpha else even),
        }
        tables |= beta_diversity(
            study, model, metrics, marginal=marginal, permutations=permutations, seed=seed
        )
        axes = tables["ordination"].groupby("distance", sort=False)
        by_distance = {name: effects(rows[AXES]) for name, rows in axes}
    if model.outcome is not None and tables["permanova"]["p"].isna().all():
        reasons = tables["permanova"]["status"].unique()
        raise InputError(f"Nothing could be tested: {'; '.join(reasons)}.")
    stacked = pd.concat(by_distance, names=["distance"]).reset_index("distance")
    tables["axis_effects"] = stacked.reset_index(drop=True)
    placed = sample_columns(study).take(tables["ordination"].index).reset_index(drop=True)
    tables["ordination"] = placed.join(tables["ordination"].reset_index(drop=True))

    methods = describe_methods(
        study, model, metrics, rarefy=rarefy, log_alpha=log_alpha, marginal=marginal,
        permutations=permutations, estimator=estimator, interval=interval,
    )  # fmt: skip
    settings = {
        "covariates": covariates, "reference": reference, "distance": metrics, "rarefy": rarefy,
        "log_alpha": log_alpha, "marginal": marginal, "permutations": permutations,
        "estimator": estimator, "interval": interval, **options,
    }  # fmt: skip
    notes = [*model.notes, *sample_notes(study), *thinning, *alpha_notes(study.dataset)]
    result = build_result(
        "diversity", study, tables, summary=summarise(tables, study, model), settings=settings,
        notes=notes + distance_notes(study.dataset, metrics),
        methods=" ".join([methods, *(note.text for note in thinning)]), classes=model.classes,
    )  # fmt: skip
    return save(result, out, options)
