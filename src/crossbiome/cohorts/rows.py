"""From the cohorts' estimates to tidy rows: one for each feature in each cohort, and pooled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossbiome.cohorts.pooling import Pooling, leave_cohorts_out, pool_cohorts
from crossbiome.cohorts.splitting import ByCohort
from crossbiome.stats.differential.estimates import Estimates
from crossbiome.stats.meta import POOLED
from crossbiome.stats.regression.linear import t_interval

ESTIMATE = ["effect", "se", "ci_low", "ci_high"]

Rows = dict[str, pd.DataFrame]
"""For ``pooled`` and then for each cohort, one row a feature."""


class CohortEstimates(NamedTuple):
    """One cohort's estimates, and the samples ``n`` behind all of them or behind each."""

    fit: Estimates
    n: np.ndarray | int

    def rows(self) -> pd.DataFrame:
        fit = self.fit
        low, high = t_interval(fit.effect, fit.se, fit.df)
        numbers = {"effect": fit.effect, "se": fit.se, "ci_low": low, "ci_high": high, "p": fit.p}
        return pd.DataFrame(numbers | {"n": self.n, "status": fit.reason})


def cohort_rows(
    found: ByCohort[CohortEstimates], how: Pooling, *, leave_one_out: bool = False
) -> Rows:
    """Pool the independent estimates, and set each cohort's beside them."""
    fits = {name: cohort.fit for name, cohort in found.independent.items()}
    pooled = pool_cohorts(list(fits.values()), how)
    if leave_one_out:
        pooled = pooled.join(leave_cohorts_out(fits, how))
    pooled["n"] = sum(n * np.isfinite(fit.p) for fit, n in found.independent.values())
    first, *others = fits.values()
    reason = np.array("no cohort has an estimate", dtype=object) if others else first.reason
    pooled["status"] = np.where(pooled["cohorts"] > 0, "", reason)
    return {POOLED: pooled} | {name: cohort.rows() for name, cohort in found.cohorts.items()}


class TidyTable:
    """A long table, gathered a block of rows at a time and never held twice."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, dict[str, np.ndarray]]] = []

    def add(
        self,
        rows: pd.DataFrame | Mapping[str, Any],
        take: np.ndarray | slice = slice(None),
        **labels: Any,
    ) -> None:
        """Append the rows at the positions ``take``. A label is one value, or one for each row."""
        columns = {}
        for name, values in (*rows.items(), *labels.items()):
            array = np.asarray(values)
            array = array.astype(object) if array.dtype.kind == "U" else array
            columns[str(name)] = array[take] if array.ndim else array
        self._blocks.append((len(columns["p"]), columns))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for _, block in self._blocks for name in block))

    def build(self, columns: Sequence[str]) -> pd.DataFrame:
        """Move these columns out. Where a block lacks one, text is blank and numbers are NaN."""
        table = {}
        for name in columns:
            is_text = any(block[name].dtype == object for _, block in self._blocks if name in block)
            blank = np.array("", dtype=object) if is_text else np.array(np.nan)
            pieces = [np.broadcast_to(block.pop(name, blank), n) for n, block in self._blocks]
            table[name] = np.concatenate(pieces)
        self._blocks.clear()
        return pd.DataFrame(table, copy=False)
