"""``crossbiome diversity``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import AnalysisOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    covariates: list[str] | None = None,
    reference: str | None = None,
    distance: list[str] | None = None,
    rarefy: int | None = None,
    log_alpha: bool = False,
    marginal: bool = False,
    permutations: int = 999,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path = Path("results"),
    **options: Unpack[AnalysisOptions],
) -> None:
    """Compare alpha and beta diversity, in each cohort and pooled over cohorts.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    covariates
        Metadata columns to adjust for, comma-separated. PERMANOVA tests them too.
    reference
        The outcome class that the others are compared with, as CLASS or OUTCOME=CLASS
        (default: the control, or else the largest).
    distance
        One or more, comma-separated: bray-curtis (the default), jaccard, aitchison, euclidean.
    rarefy
        Draw this many reads from each sample, and leave out the samples with fewer.
    log_alpha
        Model the logarithm of each alpha diversity index.
    marginal
        Adjust each PERMANOVA term for all others. By default each is adjusted for those before
        it, in the order cohort, covariates, outcome.
    permutations
        Shuffles for the p-values of PERMANOVA, the dispersion test and MiRKAT.
    estimator
        How to estimate the variance between cohorts: reml, or dl for DerSimonian-Laird.
    interval
        The pooled effect's interval: wald or knapp-hartung.
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.diversity.run import diversity
    from crossbiome.stats.meta import POOLED

    result = diversity(
        table, metadata, covariates=covariates, reference=reference, distance=distance,
        rarefy=rarefy, log_alpha=log_alpha, marginal=marginal, permutations=permutations,
        estimator=estimator, interval=interval, out=out, **options,
    )  # fmt: skip
    pooled = result.permanova[result.permanova["cohort"] == POOLED]
    if not pooled.empty:
        print_table(pooled[["distance", "term", "test", "df", "r2", "f", "p", "status"]])
    print_result(result)
