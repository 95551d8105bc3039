"""Which methods and cohorts agree about each feature."""

from typing import Any

import numpy as np
import pandas as pd

from crossbiome.stats.meta import POOLED


def agreement_table(results: pd.DataFrame) -> pd.DataFrame:
    """One row for each feature and term. What concerns cohorts is from the first method."""
    blocks: Any = results.groupby(["term", "method", "cohort"], sort=False).indices
    by_term: dict[str, dict[tuple[str, str], np.ndarray]] = {}
    for (term, method, cohort), rows in sorted(blocks.items(), key=lambda block: block[1][0]):
        by_term.setdefault(term, {})[method, cohort] = rows
    tables = [_for_term(term, results, rows) for term, rows in by_term.items()]
    return pd.concat(tables, ignore_index=True)


def _for_term(
    term: str, results: pd.DataFrame, blocks: dict[tuple[str, str], np.ndarray]
) -> pd.DataFrame:
    """``blocks`` has the positions of each method's rows in each cohort. None is copied whole."""
    first = next(method for method, _ in blocks)
    pooled = {method: rows for (method, cohort), rows in blocks.items() if cohort == POOLED}
    cohorts = {c: rows for (method, c), rows in blocks.items() if method == first and c != POOLED}
    features = results["feature"].to_numpy()
    leading = pd.Index(features[pooled[first]], name="feature")

    def wide(columns: dict[str, np.ndarray], name: str) -> pd.DataFrame:
        values = results[name].to_numpy()
        return pd.DataFrame(
            {key: pd.Series(values[rows], features[rows]) for key, rows in columns.items()}, leading
        )

    signs = wide(pooled, "effect").apply(np.sign)
    calls = signs.where(wide(pooled, "significant"), 0)
    raised, lowered = (calls > 0).any(axis=1), (calls < 0).any(axis=1)
    direction = np.select([raised & lowered, raised, lowered], ["mixed", "higher", "lower"], "")
    table = pd.DataFrame(
        {
            "term": term,
            "direction": direction,
            "methods_tested": wide(pooled, "p").notna().sum(axis=1),
            "methods_found": (calls != 0).sum(axis=1),
            "found_by": _names(calls != 0),
        }
    )
    if cohorts:
        sides = wide(cohorts, "effect").apply(np.sign)
        found = sides.where(wide(cohorts, "significant"), 0).mul(signs[first], axis=0)
        same_sign = sides.eq(signs[first], axis=0)
        table = table.assign(
            cohorts_tested=wide(cohorts, "p").notna().sum(axis=1),
            cohorts_same_sign=same_sign.sum(axis=1),
            cohorts_found=(found > 0).sum(axis=1),
            found_in=_names(found > 0),
            opposed_in=_names(found < 0),
        )
    return table.sort_values("methods_found", ascending=False, kind="stable").reset_index()


def _names(chosen: pd.DataFrame) -> list[str]:
    names = chosen.columns.to_numpy(dtype=object)
    return [", ".join(names[row]) for row in chosen.to_numpy()]
