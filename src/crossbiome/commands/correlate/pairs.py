"""Every pair of features: overall and in each class, by cohort and pooled."""

import numpy as np
import pandas as pd

from crossbiome.cohorts.samples import group_names
from crossbiome.cohorts.splitting import split_study
from crossbiome.commands.correlate.words import OVERALL
from crossbiome.data.study import Study
from crossbiome.errors import InputError
from crossbiome.execution.threads import thread_map
from crossbiome.options.studies import PoolingOptions
from crossbiome.stats.correlation import (
    FEWEST_SUBJECTS,
    Correlations,
    pool_correlations,
    spearman,
)
from crossbiome.stats.meta import POOLED
from crossbiome.stats.multiple import adjust_p

_COLUMNS = [
    "feature",
    "term",
    "group",
    "cohort",
    "method",
    "effect",
    "se",
    "ci_low",
    "ci_high",
    "p",
    "q",
    "n",
    "status",
    "cohorts",
    "i2",
    "cochran_p",
]
# About 3.5 GB in memory.
_MOST_ROWS = 10_000_000


def group_masks(study: Study) -> dict[str, np.ndarray]:
    """All samples, then those of each class."""
    classes = {
        f"{name} (class)" if name == OVERALL else name: study.y == code
        for code, name in enumerate(group_names(study))
    }
    return {OVERALL: np.ones(len(study.y), dtype=bool)} | classes


def check_size(first: int, second: int, study: Study) -> None:
    cohorts = len(study.cohorts)
    rows = first * second * len(group_masks(study)) * (cohorts + (cohorts > 1))
    if rows > _MOST_ROWS:
        raise InputError(
            f"{first:,} by {second:,} features would give {rows:,} rows, and the limit is "
            f"{_MOST_ROWS:,}. Raise --min-prevalence, or choose a higher --level or --second.level."
        )


def correlate_pairs(
    first: pd.DataFrame, second: pd.DataFrame, study: Study, options: PoolingOptions
) -> pd.DataFrame:
    """``feature`` is of the first table and ``term`` of the second. One cohort is only pooled."""
    if first.empty or second.empty:
        return pd.DataFrame(columns=_COLUMNS)
    x, y = first.to_numpy(dtype=float), second.to_numpy(dtype=float)
    pairs = {
        "feature": np.repeat(first.columns.to_numpy(dtype=object), y.shape[1]),
        "term": np.tile(second.columns.to_numpy(dtype=object), x.shape[1]),
    }

    def in_group(mask: np.ndarray) -> dict[str, pd.DataFrame]:
        def estimate(rows: np.ndarray) -> Correlations:
            rows = rows[mask[rows]]
            return spearman(x[rows], y[rows], study.subject[rows])

        found = split_study(study).map(estimate)
        whole, independent = found.cohorts, list(found.independent.values())
        tables = thread_map(_cohort_table, whole.values())
        if len(tables) == 1:
            counts = tables[0]["effect"].notna().astype(int)
            return {POOLED: tables[0].assign(cohorts=counts, i2=np.nan, cochran_p=np.nan)}
        pooled = pool_correlations(
            independent, estimator=options.estimator, interval=options.interval
        )
        pooled = _tested(pooled, np.array("no cohort has an estimate", dtype=object))
        return {POOLED: pooled} | dict(zip(whole, tables, strict=True))

    masks = group_masks(study)
    by_group = dict(zip(masks, thread_map(in_group, masks.values()), strict=True))
    parts = [
        table.assign(**pairs, group=group, cohort=cohort, method="spearman").reindex(
            columns=_COLUMNS
        )
        for group, tables in by_group.items()
        for cohort, table in tables.items()
    ]
    parts.sort(key=lambda part: part["cohort"].iat[0] != POOLED)
    return pd.concat(parts, ignore_index=True)


def _cohort_table(found: Correlations) -> pd.DataFrame:
    table = found.table()
    few = (table["n"] < FEWEST_SUBJECTS).to_numpy(dtype=int)
    reasons = np.array(["too rare or constant", f"fewer than {FEWEST_SUBJECTS} subjects"], object)
    return _tested(table, reasons[few])


def _tested(table: pd.DataFrame, reasons: np.ndarray) -> pd.DataFrame:
    return table.assign(
        q=adjust_p(table["p"]), status=np.where(table["effect"].isna(), reasons, "")
    )
