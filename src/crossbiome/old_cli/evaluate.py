"""``crossbiome evaluate``."""

from pathlib import Path
from typing import Unpack

from crossbiome.commands._frame.printing import print_scores
from crossbiome.model_options import EvaluateOptions


def run(
    table: Path | None = None,
    metadata: Path | None = None,
    /,
    *,
    out: Path = Path("results"),
    test: Path | None = None,
    test_metadata: Path | None = None,
    test_manifest: Path | None = None,
    test_where: list[str] | None = None,
    audit_leakage: bool = False,
    **options: Unpack[EvaluateOptions],
) -> None:
    """Measure how well a model predicts, in cohorts that it has not seen.

    Parameters
    ----------
    table
        A feature table, or a folder of per-sample profiles.
    metadata
        The sample sheet, unless its columns are in the table.
    out
        Folder for the tables, figures and report.
    test
        The table of an external cohort.
    test_metadata
        Its sample sheet, unless METADATA lists its samples.
    test_manifest
        A manifest of the external cohort, in place of --test, for several blocks of features.
    test_where
        Keep the external samples that meet a condition; --where applies to the others.
    audit_leakage
        Also show the AUC that preprocessing before the split would have claimed.
    """
    from crossbiome.commands.evaluate.run import evaluate

    result = evaluate(
        table, metadata, out=out, test=test, test_metadata=test_metadata, test_where=test_where,
        test_manifest=test_manifest, audit_leakage=audit_leakage, **options,
    )  # fmt: skip
    print_scores(result)
