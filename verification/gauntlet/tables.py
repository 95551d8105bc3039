"""The real tables from which studies are drawn."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from tests.shared import SHARED

FEATURES = 150
LEAST_PREVALENCE = 0.1

COHORTS = ("crc-motus", "crc", "ibd-16s", "crc-pathways")
"""The tables of several cohorts, each with 100 people or more."""
LARGE = ("crc", "ibd-16s", "crc-pathways")
"""Those with a cohort of over 400 people."""
SERIES = ("hmp2", "ecam", "ibd-16s")
"""Those whose subjects were sampled many times."""

# What a sample adds up to in the published table. The others hold counts.
WHOLES = {"crc": 100, "crc-pathways": 1e6, "hmp2": 1, "ecam": 1}


@dataclass(frozen=True)
class Table:
    reads: np.ndarray
    """Samples x features. Shares are in units of each sample's least, and are not rounded."""
    whole: float | None
    cohorts: list[list[np.ndarray]]
    """For each cohort and each of its subjects, the rows in order of time."""

    @cached_property
    def prevalence(self):
        return (self.reads > 0).mean(axis=0)

    def with_some_features(self, rng):
        """Up to 150, in random order. The more prevalent are the likelier to be drawn."""
        count = min(FEATURES, len(self.prevalence))
        chances = self.prevalence / self.prevalence.sum()
        chosen = rng.permutation(rng.choice(len(chances), count, replace=False, p=chances))
        return replace(self, reads=self.reads[:, chosen])

    def draw_cohorts(self, rng, count, subjects, visits=1):
        """Cohorts that have enough ``subjects`` with enough ``visits``: those, in random order."""
        able = [[rows for rows in cohort if len(rows) >= visits] for cohort in self.cohorts]
        able = [cohort for cohort in able if len(cohort) >= subjects]
        chosen = [able[place] for place in rng.choice(len(able), count, replace=False)]
        return [[cohort[place] for place in rng.permutation(len(cohort))] for cohort in chosen]


@cache
def load(name):
    values, sheet = _read(name)
    values = values.drop(columns=["UNMAPPED", "UNINTEGRATED"], errors="ignore")
    reads = values.loc[sheet.index].to_numpy(dtype=float)
    if name in WHOLES:
        reads /= np.where(reads > 0, reads, np.inf).min(axis=1, keepdims=True)
    reads = reads[:, (reads > 0).mean(axis=0) >= LEAST_PREVALENCE]
    # A sample with hardly any common feature could be empty once features are drawn.
    usable = (reads > 0).sum(axis=1) >= 10
    sheet = sheet.assign(row=np.arange(len(sheet)))[usable]
    cohorts = [
        [visits.to_numpy() for _, visits in cohort.groupby("subject_id")["row"]]
        for _, cohort in sheet.groupby("study")
    ]
    return Table(reads, WHOLES.get(name), cohorts)


def _read(name):
    """The values, and a sheet with ``study`` and ``subject_id``, in order of time if known."""
    if name == "hmp2":
        values = _frame("designs/hmp2/HMP2_taxonomy.tsv.gz")
        sheet = _frame("designs/hmp2/HMP2_metadata.tsv").sort_values("week_num", kind="stable")
        return values, sheet.assign(study=name, subject_id=sheet["participant_id"])
    sheet = _frame(f"{name}/metadata.tsv")
    if name == "ecam":
        sheet = sheet.sort_values("day_of_life", kind="stable")
    if name == "crc-motus":  # one cohort has a placeholder for everybody
        sheet["subject_id"] = sheet.index
    return _frame(f"{name}/abundance.tsv.gz"), sheet


def _frame(path):
    return pd.read_csv(SHARED / "data" / path, sep="\t", index_col=0, low_memory=False)
