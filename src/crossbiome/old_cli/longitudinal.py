"""``crossbiome longitudinal``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_result, print_table
from crossbiome.old_options import AnalysisOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    time: str | None = None,
    outcome_feature: str | None = None,
    covariates: list[str] | None = None,
    fdr: float = 0.2,
    repeats: int = 100,
    network: str = "lstm",
    factors: int | None = None,
    threshold: str = "knockoff+",
    recipe: str = "default",
    min_prevalence: float = 0.1,
    cache: Path | None = None,
    out: Path = Path("results"),
    **options: Unpack[AnalysisOptions],
) -> None:
    """Find the features that drive a time series, at a stated false discovery rate.

    Parameters
    ----------
    table
        A feature table with one sample for each subject and time.
    metadata
        The sample sheet, unless its columns are in the table.
    time
        The column of times: numbers or dates.
    outcome_feature
        A taxon of the table as the response, in place of --outcome.
    covariates
        Columns to adjust for, comma-separated.
    fdr
        The false discovery rate of the selected set, which has 1 / fdr features or more, or none.
    repeats
        How often to draw knockoffs and train the predictor.
    network
        lstm (DeepLINK-T), dense (DeepLINK, which has no memory) or attention.
    factors
        Latent factors of the autoencoder. By default one for 8 features, and at most 15.
    threshold
        knockoff+ or knockoff, for the frequencies. The selected set does not depend on it.
    recipe
        default, or published for the original program's knockoffs, sizes and training.
    min_prevalence
        Test only the taxa that are present in this share of the samples.
    cache
        A file that keeps finished repeats for later runs. A killed run resumes without it.
    out
        Folder for the tables, figures and report.
    """
    from crossbiome.commands.longitudinal.run import longitudinal
    from crossbiome.data.taxonomy import short_name

    result = longitudinal(
        table, metadata, time=time, outcome_feature=outcome_feature, covariates=covariates,
        fdr=fdr, repeats=repeats, network=network, factors=factors, threshold=threshold,
        recipe=recipe, min_prevalence=min_prevalence, cache=cache, out=out, **options,
    )  # fmt: skip
    first = result.selection.dropna(subset="frequency").head(15)
    first = first.assign(feature=first["feature"].map(short_name))
    print_table(first[["feature", "selected", "frequency", "statistic", "correlation"]])
    print_result(result)
