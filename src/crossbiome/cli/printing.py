"""What commands print when they finish."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from crossbiome.io.result import Result


def print_table(frame: pd.DataFrame) -> None:
    print(frame.to_string(index=False, float_format="{:.3g}".format, na_rep="-"), end="\n\n")


def print_result(result: Result) -> None:
    """The samples left out, the finding, and where the report is."""
    for reason, count in result.left_out["reason"].value_counts().items():
        print(f"Left out: {count:,} ({reason})")
    print(result.record["summary"])
    if result.folder is not None:
        print(f"Report: {result.folder / 'report.html'}")


def print_scores(result: Result) -> None:
    """The AUCs of an evaluation: each cohort's in the main scheme, and the other schemes' means."""
    auc = result.metrics.query("metric == 'auc'")
    main = result.record["primary_scheme"]
    shown = auc[(auc["test"] == "mean") | ((auc["scheme"] == main) & (main != "cross"))]
    columns = ["pipeline", "scheme", "test", "n", "value", "ci_low", "ci_high"]
    print_table(shown[columns].rename(columns={"value": "auc"}))
    if "leakage" in result.tables:
        print_table(result.leakage.query("test == 'mean'").drop(columns=["train", "test"]))
    print_result(result)
