"""Alpha and beta diversity, by cohort and pooled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crossbiome.cohorts.communities import (
    alpha_notes,
    choose_distances,
    distance_notes,
    rarefied,
    require_one_block,
)
from crossbiome.cohorts.depth import correct_depth
from crossbiome.cohorts.indices import alpha_indices, even_alpha
from crossbiome.cohorts.samples import (
    check_sample_count,
    in_id_order,
    sample_columns,
    sample_notes,
)
from crossbiome.commands._frame.command import command
from crossbiome.commands._frame.loading import load_study
from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.commands._frame.run import Run
from crossbiome.commands.diversity.beta import AXES, beta_diversity
from crossbiome.commands.diversity.effects import outcome_effects
from crossbiome.commands.diversity.model import define_model
from crossbiome.commands.diversity.options import DiversityOptions
from crossbiome.commands.diversity.words import describe_methods, summarise, thinning_notes
from crossbiome.errors import InputError
from crossbiome.io.output.result import Result
from crossbiome.stats.meta import POOLED


@command(DiversityOptions)
def diversity(options: DiversityOptions, run: Run) -> Result:
    """Compare alpha and beta diversity, in each cohort and pooled over cohorts.

    The outcome may be binary, multiclass, numeric or absent.

    Returns
    -------
    Result
        With the tables ``alpha``, ``alpha_effects``, ``ordination``, ``axes``, ``axis_effects``,
        ``permanova``, ``dispersion`` and ``mirkat``.

    References
    ----------
    Anderson (2001), Austral Ecology 26:32 (PERMANOVA). Anderson et al. (2017), Australian & New
    Zealand Journal of Statistics 59:57 (unequal scatter). Zhao et al. (2015), American Journal of
    Human Genetics 96:797 (MiRKAT).

    Examples
    --------
    >>> result = crossbiome.diversity(
    ...     "abundance.tsv", "metadata.tsv", outcome="diagnosis", case="CRC", permutations=99
    ... )
    >>> shannon = result.alpha_effects.query("feature == 'shannon' and cohort == 'pooled'")
    """
    study = in_id_order(load_study(options, covariates=options.covariates, blocks=True))
    check_sample_count(study, "diversity")
    require_one_block(study.dataset)
    metrics = choose_distances(options.distance, study.dataset.units)
    run.options = options = replace(options, distance=metrics)
    if options.rarefy is not None:
        study = rarefied(study, options.rarefy, options.seed)
    model = define_model(study, study.design.cohort, options.reference)

    def effects(measures: pd.DataFrame) -> pd.DataFrame:
        return outcome_effects(measures, study, model, options)

    # A bloom truly changes diversity, so only the total reads are evened.
    designs = () if options.keep_depth else model.cohort_designs(study)
    depth = correct_depth(study, designs, options.seed, composition=False)
    alpha, even = alpha_indices(study.dataset), even_alpha(depth)
    thinning = thinning_notes(depth, model)
    tables = {
        "alpha": sample_columns(study).join(alpha),
        "alpha_effects": effects(np.log(even.where(even > 0)) if options.log_alpha else even),
        **beta_diversity(depth, model, options),
    }
    if model.outcome is not None and tables["permanova"]["p"].isna().all():
        reasons = tables["permanova"]["status"].unique()
        raise InputError(f"Nothing could be tested: {'; '.join(reasons)}.")
    points = tables["ordination"]
    on_axes = {name: effects(rows[AXES]) for name, rows in points.groupby("distance", sort=False)}
    stacked = pd.concat(on_axes, names=["distance"]).reset_index("distance")
    tables["axis_effects"] = stacked.reset_index(drop=True)
    samples = sample_columns(study).take(points.index).reset_index(drop=True)
    tables["ordination"] = samples.join(points.reset_index(drop=True))

    notes = [*model.notes, *sample_notes(study), *thinning, *alpha_notes(study.dataset)]
    methods = [describe_methods(study, model, tables["permanova"], options)]
    methods += [note.text for note in thinning]
    return run.result(
        tables,
        study=study,
        summary=summarise(tables, study, model),
        notes=notes + distance_notes(study.dataset, metrics),
        methods=" ".join(methods),
        classes=model.classes,
    )


def show(result: Result, options: DiversityOptions) -> None:
    pooled = result.permanova[result.permanova["cohort"] == POOLED]
    if not pooled.empty:
        print_table(pooled[["distance", "term", "test", "df", "r2", "f", "p", "status"]])
    print_result(result)
