"""The cohorts of a corrected table, which travel in the heading of its sample ids.

``sample_id (corrected by plate: A=s001:s048 B=s049:s096)`` gives the first and last id of each run
of one cohort, in the order of the ids. A column would pass for a feature in other programs, and a
second file would be left behind. The heading also outlasts sorting, filtering and pandas.
"""

import re
from bisect import bisect_right
from itertools import groupby
from urllib.parse import quote, unquote

import pandas as pd

CARRYING = "sample_id (corrected by "
_HEADING = re.compile(re.escape(CARRYING) + r"([^: ]+):")
_RUN = re.compile(r" ([^= ]+)=([^: ]+):([^) ]+)(?=[ )])")


def carrying_heading(cohort: pd.Series) -> str:
    """``cohort`` is named after its column, and indexed by sample id."""
    runs = []
    ordered = sorted(zip(cohort.index, cohort, strict=True))
    for name, members in groupby(ordered, key=lambda member: member[1]):
        ids = [quote(sample) for sample, _ in members]
        runs.append(f"{quote(name)}={ids[0]}:{ids[-1]}")
    return f"{CARRYING}{quote(str(cohort.name))}: {' '.join(runs)})"


def carried_cohorts(heading: str, ids: list[str]) -> tuple[str, list[str]] | None:
    """The column's name and each sample's cohort, which is blank for an id outside every run."""
    if not (match := _HEADING.match(heading)):
        return None
    runs = [("", "", ""), *(tuple(map(unquote, run)) for run in _RUN.findall(heading))]
    firsts = [first for _, first, _ in runs]
    nearest = (runs[bisect_right(firsts, sample) - 1] for sample in ids)
    cohorts = [name if s <= last else "" for s, (name, _, last) in zip(ids, nearest, strict=True)]
    return unquote(match[1]), cohorts
