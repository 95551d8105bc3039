"""``crossbiome correct``."""

from collections import Counter
from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_table
from crossbiome.old_options import AnalysisOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    method: str = "combat",
    covariates: list[str] | None = None,
    reference: str | None = None,
    transform: str | None = None,
    out: Path = Path("corrected.tsv"),
    report: Path | None = None,
    **options: Unpack[AnalysisOptions],
) -> None:
    """Remove the effect of --cohort from a table.

    --outcome is only reported on, and never used for correcting. To measure prediction, correct
    inside evaluate instead, where held-out samples stay unseen.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    method
        combat, limma, mmuphin or conqur.
    covariates
        Metadata columns whose effects are to be kept, comma-separated.
    reference
        The cohort that the others are brought to. combat and limma leave it as it is; conqur takes
        the largest by default, and can move its counts too. Not for mmuphin.
    transform
        For combat and limma: clr (centred log-ratios, the default for abundances) or none.
    out
        The samples x features table to write, as .tsv or .csv.
    report
        A folder for a page with ordination plots, before and after.
    """
    from crossbiome.commands.correct.run import correct

    done = correct(
        table, metadata, method=method, covariates=covariates, reference=reference,
        transform=transform, out=out, report=report, **options,
    )  # fmt: skip
    for reason, count in Counter(done.left_out.values()).most_common():
        print(f"Left out: {count:,} ({reason})")
    order = "; the outcome after the cohort" if len(done.variance) > 1 else ""
    print(f"Share of variance explained (PERMANOVA{order}):")
    print_table(done.variance)
    print(f"Scale: {done.scale}")
    print(f"Table: {out} ({done.table.shape[0]:,} samples x {done.table.shape[1]:,} features)")
    if report is not None:
        print(f"Report: {report / 'report.html'}")
