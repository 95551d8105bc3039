"""``crossbiome correlate``."""

from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import AnalysisOptions, ReadOptions


def run(
    table: Path | None = None,
    second_table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    second: Annotated[ReadOptions | None, Parameter(group="Reading the second table")] = None,
    min_prevalence: float = 0.1,
    fdr: float = 0.05,
    permutations: int = 999,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path = Path("results"),
    **options: Unpack[AnalysisOptions],
) -> None:
    """Correlate two tables on the same samples, in each cohort and pooled over cohorts.

    Parameters
    ----------
    table
        The first feature table. Options such as --level apply to it.
    second_table
        The second feature table. Its options are spelt like --second.level.
    metadata
        The sample sheet.
    min_prevalence
        Test only the features that are present in this share of the samples.
    fdr
        A pooled link enters the network if its q-value is at most this.
    permutations
        Shuffles for the p-values of distance correlation and co-inertia.
    estimator
        How to estimate the variance between cohorts: reml, or dl for DerSimonian-Laird.
    interval
        The pooled effect's interval: wald or knapp-hartung.
    out
        Folder for the tables, network, figures and report.
    """
    from crossbiome.commands.correlate.pairs import strongest_links
    from crossbiome.commands.correlate.run import correlate

    result = correlate(
        table, second_table, metadata, second_options=second, min_prevalence=min_prevalence,
        fdr=fdr, permutations=permutations, estimator=estimator, interval=interval, out=out,
        **options,
    )  # fmt: skip
    links = strongest_links(result.results, fdr, 10)
    if not links.empty:
        print_table(links[["feature", "term", "effect", "ci_low", "ci_high", "q"]])
    print_result(result)
