"""From replicates to rates, and whether they hold."""

import numpy as np
import pandas as pd

from verification.gauntlet.analyses import ANALYSES, NOMINAL, RIVALS

LEAST_COVERAGE = 0.92
MOST_FAILURES = 0.05
"""A command may stop and ask now and then. One that often does has not held its rate."""


def summarise(results):
    """A row for each cell and measure, from each cell's replicates."""
    rows = [row for cell, replicates in results.items() for row in _rows(cell, replicates)]
    rates = pd.DataFrame(rows)
    names = ["error", "se", "coverage", "power", "equal_fdr_power", "auc", "auc_se"]
    rates = rates.reindex(columns=rates.columns.union(names, sort=False))
    misses = {
        "error": rates["error"] > NOMINAL + 2 * rates["se"],
        "coverage": rates["coverage"] < LEAST_COVERAGE,
        "auc": rates["auc"] > 0.5 + 2 * rates["auc_se"],
        "failed": rates["failed"] > MOST_FAILURES * (rates["n"] + rates["failed"]),
    }
    misses = pd.DataFrame(misses).mul(rates["judged"], axis=0)
    return rates.assign(missed=[" ".join(misses.columns[row]) for row in misses.to_numpy(bool)])


def _rows(cell, replicates):
    scores = [replicate["scores"] for replicate in replicates.values() if replicate["scores"]]
    shared = {
        "design": cell.design,
        "signal": cell.signal,
        "judged": cell.analysis in ANALYSES and cell.analysis != "rivals",
        "n": len(scores),
        "failed": len(replicates) - len(scores),
    }
    if not scores:
        return [shared | {"measure": cell.analysis}]
    return [
        shared | {"measure": measure} | _rates(pd.DataFrame([one[measure] for one in scores]))
        for measure in scores[0]
    ]


def _rates(scores):
    rates = scores.drop(columns="curve", errors="ignore").mean().to_dict()
    if "error" in scores:
        # No rate of 5% has a larger error than a coin's, so a high rate cannot excuse itself.
        rates["se"] = np.fmin(scores["error"].sem(), coin_error(len(scores)))
    if "auc" in scores:
        rates["auc_se"] = scores["auc"].sem()
    if "curve" in scores:
        error, power = np.mean(scores["curve"].tolist(), axis=0)
        rates["equal_fdr_power"] = _power_at_nominal(error, power)
    return rates


def coin_error(replicates):
    return np.sqrt(NOMINAL * (1 - NOMINAL) / replicates)


def _power_at_nominal(error, power):
    """The power at the threshold where the realised false discovery rate last passes 5%."""
    within = np.flatnonzero(error <= NOMINAL)
    if not len(within):
        return 0.0
    around = slice(within[-1], within[-1] + 2)
    return np.interp(NOMINAL, error[around], power[around])


def power_of_methods(rates):
    """The default beside its rivals, averaged over the designs in which all were run."""
    methods = ["differential", *RIVALS]
    rows = rates[rates["signal"] & rates["measure"].isin(methods) & (rates["n"] > 0)]
    rows = rows[rows.groupby("design")["measure"].transform("size") == len(methods)]
    rows = rows.assign(designs=1, over=rows["error"] > NOMINAL + 2 * rows["se"])
    how = {"designs": "sum", "over": "sum", "power": "mean", "equal_fdr_power": "mean"}
    return rows.groupby("measure", sort=False).agg(how)


def verdict(rates):
    judged = rates[rates["judged"]]
    count = judged["error"].notna().sum()
    over, under = (judged["missed"].str.contains(kind).sum() for kind in ("error", "coverage"))
    return (
        f"Of {count} error rates, {over} lie more than two standard errors above 5%. If every one "
        f"were exactly 5%, chance alone would put about {0.025 * count:.1f} there. "
        f"Of {judged['coverage'].notna().sum()} coverages, {under} are under 92%."
    )
