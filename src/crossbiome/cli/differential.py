"""``crossbiome differential``."""

from pathlib import Path
from typing import Unpack

from crossbiome.cli.printing import print_result, print_table
from crossbiome.options import AnalysisOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    method: list[str] | None = None,
    covariates: list[str] | None = None,
    formula: str | None = None,
    reference: list[str] | None = None,
    normalise: str | None = None,
    transform: str | None = None,
    min_prevalence: float | None = None,
    fdr: float = 0.05,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path = Path("results"),
    **options: Unpack[AnalysisOptions],
) -> None:
    """Find biomarkers: test every feature in each cohort, and pool the cohorts' estimates.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    method
        One or more, comma-separated: two-part (the default), wilcoxon, wilcoxon-blocked, ttest,
        maaslin2, lefse, ancombc, ancombc2, metagenomeseq, deseq2.
    covariates
        Metadata columns to adjust for, comma-separated.
    formula
        The model, such as 'diagnosis * sex + age'. Each term with the outcome in it is tested.
    reference
        Reference levels, as sex=female. A level alone is the outcome's, if it has over two
        classes (default: the control, or else the largest).
    normalise
        tss, tmm or css. By default each method uses its authors' choice.
    transform
        log, ast (arcsine square root) or none, for ttest and maaslin2.
    min_prevalence
        Test only the features that are present in this share of the samples (default: 0, or 0.1
        for maaslin2 and ANCOM-BC).
    fdr
        A feature is significant when its q-value is below this.
    estimator
        How to estimate the variance between cohorts: reml, or dl for DerSimonian-Laird.
    interval
        The pooled effect's interval: wald or knapp-hartung.
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.differential import differential
    from crossbiome.data.taxonomy import short_name
    from crossbiome.stats.meta import POOLED

    result = differential(
        table, metadata, method=method, covariates=covariates, formula=formula,
        reference=reference, normalise=normalise, transform=transform,
        min_prevalence=min_prevalence, fdr=fdr, estimator=estimator, interval=interval, out=out,
        **options,
    )  # fmt: skip
    rows = result.results
    rows = rows[(rows["cohort"] == POOLED) & (rows["method"] == rows["method"].iloc[0])]
    top = rows[rows["significant"]].groupby("term", sort=False).head(10)
    if not top.empty:
        top = top.assign(feature=top["feature"].map(short_name))
        print_table(top.filter(["feature", "term", "part", "effect", "ci_low", "ci_high", "q"]))
    print_result(result)
