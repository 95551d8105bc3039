"""Which methods and cohorts agree about each feature."""

import numpy as np
import pandas as pd

from crossbiome.stats.meta import POOLED


def agreement_table(results: pd.DataFrame) -> pd.DataFrame:
    """One row for each feature and term. What concerns cohorts is from the first method."""
    needed = "feature", "cohort", "method", "effect", "p", "significant"
    slim = pd.DataFrame({name: results[name] for name in needed}, copy=False)
    by_term = slim.groupby(results["term"], sort=False)
    return pd.concat([_for_term(term, rows) for term, rows in by_term], ignore_index=True)


def _for_term(term: str, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(sign=np.sign(rows["effect"]))
    rows["call"] = rows["sign"].where(rows["significant"], 0)
    pooled = rows[rows["cohort"] == POOLED]
    first = pooled["method"].iloc[0]
    leading = pooled[pooled["method"] == first].set_index("feature")

    def wide(frame: pd.DataFrame, columns: str, values: str) -> pd.DataFrame:
        table = frame.pivot(index="feature", columns=columns, values=values)
        return table.reindex(index=leading.index, columns=frame[columns].unique())

    calls = wide(pooled, "method", "call")
    raised, lowered = (calls > 0).any(axis=1), (calls < 0).any(axis=1)
    direction = np.select([raised & lowered, raised, lowered], ["mixed", "higher", "lower"], "")
    table = pd.DataFrame({
        "term": term,
        "direction": direction,
        "methods_tested": wide(pooled, "method", "p").notna().sum(axis=1),
        "methods_found": (calls != 0).sum(axis=1),
        "found_by": _names(calls != 0),
    })  # fmt: skip
    cohorts = rows[(rows["cohort"] != POOLED) & (rows["method"] == first)]
    if not cohorts.empty:
        found = wide(cohorts, "cohort", "call").mul(leading["sign"], axis=0)
        same_sign = wide(cohorts, "cohort", "sign").eq(leading["sign"], axis=0)
        table = table.assign(
            cohorts_tested=wide(cohorts, "cohort", "p").notna().sum(axis=1),
            cohorts_same_sign=same_sign.sum(axis=1),
            cohorts_found=(found > 0).sum(axis=1), found_in=_names(found > 0),
            opposed_in=_names(found < 0),
        )  # fmt: skip
    return table.sort_values("methods_found", ascending=False, kind="stable").reset_index()


def _names(chosen: pd.DataFrame) -> list[str]:
    names = chosen.columns.to_numpy(dtype=object)
    return [", ".join(names[row]) for row in chosen.to_numpy()]
