"""Numbers that are written with a unit, such as ``51 y``."""

import re
from collections.abc import Iterable, Mapping

Quantity = tuple[float, str]
"""A number and its unit, which may be empty."""

_QUANTITY = re.compile(
    r"([-+]?(?:\d+(?:\.\d*|,\d\d?)?|\.\d+)(?:e[-+]?\d+)?)( ?)((?:[^\W\d]|[%°]).*)?"
)
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Without a space before it, any other ending is part of a name, as in cage 12B.
_UNIT = re.compile(r"%|°[cf]?|[kmμµunp]?(g|l|m|mol)(/.+)?|cm|lbs?|min|kcal|mmhg")
_TIMES = {
    "years": (re.compile(r"y|y/?o|y\.o|(yr|year)s?( old)?"), 365.25),
    "months": (re.compile(r"(mo|mth|month)s?( old)?"), 365.25 / 12),
    "weeks": (re.compile(r"w|(wk|week)s?( old)?"), 7.0),
    "days": (re.compile(r"d|days?( old)?"), 1.0),
    "hours": (re.compile(r"h|(hr|hour)s?"), 1 / 24),
}


def quantities(cells: Iterable[str]) -> dict[str, Quantity]:
    """Those of the cells that are a number, with or without a unit."""
    found = {}
    for cell in cells:
        if _PLAIN.fullmatch(cell):  # most cells, which need no more
            found[cell] = (float(cell), "")
        elif parts := _QUANTITY.fullmatch(" ".join(cell.lower().replace("−", "-").split())):
            unit = (parts[3] or "").removesuffix(".")
            time = next((name for name, (form, _) in _TIMES.items() if form.fullmatch(unit)), "")
            if time or not unit or parts[2] or _UNIT.fullmatch(unit):
                found[cell] = (float(parts[1].replace(",", ".")), time or unit)
    return found


def common_unit(found: Mapping[str, Quantity]) -> str | None:
    """The one unit, or the longest of several units of time. None if they cannot be converted."""
    units = {unit for number, unit in found.values() if number or unit}  # 0 needs no unit
    if units == {"", "%"}:
        bare = max(abs(number) for number, unit in found.values() if not unit)
        return "%" if bare > 1 else None  # 0.20 beside 21% may be a fraction
    if units == {"", "years"}:  # nobody writes months bare and years in full
        return "years"
    if len(units) > 1:
        return next(filter(units.__contains__, _TIMES)) if units <= _TIMES.keys() else None
    return max(units, default="")


def in_unit(quantity: Quantity, wanted: str) -> float:
    number, unit = quantity
    return number if unit in ("", wanted) else number * _TIMES[unit][1] / _TIMES[wanted][1]
