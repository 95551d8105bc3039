"""Numbers as a reader wants to see them."""

import math
from typing import Any

import numpy as np
import pandas as pd

MISSING = "–"


def cell(value: Any) -> str:
    """Three significant digits for a float; thousands separated; text as it is."""
    if value is None or value is pd.NA:
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if not isinstance(value, float | np.floating):
        return str(value)
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if math.fabs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def interval(value: float, low: float, high: float, decimals: int | None = None) -> str:
    """``0.81 (0.74 to 0.88)``, by default with more decimals for small numbers."""
    if math.isnan(value):
        return "not estimated"
    if math.isnan(low) or math.isnan(high):
        return f"{value:.2f}" if abs(value) >= 0.1 else cell(value)
    size = max(abs(value), abs(low), abs(high))
    form = ".2f" if size >= 0.1 or size == 0 else ".3f" if size >= 0.01 else ".2g"
    form = form if decimals is None else f".{decimals}f"
    return f"{value:{form}} ({low:{form}} to {high:{form}})"
