"""The findings that rest on one cohort, which a pooled analysis lists apart."""

import pandas as pd

from crossbiome.io.output.result import Result
from crossbiome.reporting.blocks import Section, Table
from crossbiome.reporting.style import taxon_label


def single_cohort_section(result: Result) -> Section:
    rows = result.tables.get("single_cohort", pd.DataFrame())
    if rows.empty:
        return Section("", [])
    first = rows.sort_values("p", kind="stable").head(50).drop(columns=["se", "p"])
    caption = (
        "These are significant in one cohort, and no other could test them. They are not pooled "
        "findings: nothing shows that they hold elsewhere. single_cohort.tsv has them all."
    )
    table = Table(first.assign(feature=first["feature"].map(taxon_label)), caption)
    return Section("Found in one cohort only", [table])
