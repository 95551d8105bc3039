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
