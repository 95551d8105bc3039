"""``crossbiome associate``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import SharedOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    terms: list[str] | None = None,
    covariates: list[str] | None = None,
    covariate_file: list[Path] | None = None,
    covariate_id: str | None = None,
    reference: list[str] | None = None,
    model: list[str] | None = None,
    test: str = "auto",
    quantiles: int = 5,
    zeros: str = "both",
    robust: bool = False,
    keep_depth: bool = False,
    min_prevalence: float = 0.05,
    fdr: float = 0.05,
    estimator: str = "reml",
    interval: str = "wald",
    out: Path = Path("results"),
    **options: Unpack[SharedOptions],
) -> None:
    """Test every feature, and Shannon diversity, against each of many metadata columns.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    terms
        Metadata columns to test, comma-separated, each in a model of its own. a+b+c, or the name
        of a covariate file without its ending, tests several columns together.
    covariates
        Metadata columns to adjust for, comma-separated. A term may be among them.
    covariate_file
        A table of further columns, such as ancestry proportions or PLINK covariates. All are
        adjusted for, unless they are terms. Repeatable.
    covariate_id
        The metadata column with the ids that the covariate files use, if not the sample ids.
    reference
        Reference levels, as sex=male. A column of numbers that has one is read as labels.
    model
        ordinal (the default), zinb, zip, hurdle-nb, hurdle-poisson, linear or rank. Several,
        comma-separated, or 'all', are compared on your data.
    test
        auto: the likelihood ratio, corrected where it would not hold its error rate. lr, wald
        and score are the textbook tests.
    quantiles
        How many quantile groups the ordinal and rank models use.
    zeros
        In a count model: test the term in 'both' parts, in the 'count' part alone, or give the
        zero part no covariates ('constant').
    robust
        Use sandwich errors even if no subject has several samples.
    keep_depth
        Do not thin counts whose depth goes with a term.
    min_prevalence
        Test only features present in this share of samples.
    fdr
        A test is significant when its q-value is below this.
    estimator
        How to estimate the variance between cohorts: reml, or dl for DerSimonian-Laird.
    interval
        The pooled effect's interval: wald or knapp-hartung.
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.associate.run import associate
    from crossbiome.commands.associate.words import leading
    from crossbiome.data.taxonomy import short_name

    result = associate(
        table, metadata, terms=terms, covariates=covariates, covariate_file=covariate_file,
        covariate_id=covariate_id, reference=reference, model=model, test=test, quantiles=quantiles,
        zeros=zeros, robust=robust, keep_depth=keep_depth, min_prevalence=min_prevalence, fdr=fdr,
        estimator=estimator, interval=interval, out=out, **options,
    )  # fmt: skip
    rows = leading(result.results, result.record["settings"]["models"][0])
    top = rows[rows["significant"]].groupby("term", sort=False).head(3).head(20)
    if not top.empty:
        top = top.assign(feature=top["feature"].map(short_name))
        print_table(top[["feature", "term", "level", "df", "effect", "ci_low", "ci_high", "q"]])
    print_table(result.terms[["term", "kind", "reference", "n", "tested", "significant"]])
    if "comparison" in result.tables:
        print_table(result.comparison)
    print_result(result)
