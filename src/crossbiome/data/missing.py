"""Which cells of a metadata column stand for a missing value."""

import re
from collections import Counter

# These are missing in any file. "None" is absent on purpose: it answers "which treatment?".
MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "not applicable", "not collected",
     "not provided", "missing"}
)  # fmt: skip
_INSDC = re.compile(r"restricted access|(missing|not (applicable|collected|provided)) ?:.*")
_NO_VALUE = re.compile(
    r"\[?(unk(nown)?|unknown ?/ ?not reported|unspecified|undetermined|unavailable|no[ _]?data"
    r"|not[ _.-]?(applicable|assessed|available|collected|determined|done|evaluated|known"
    r"|measured|provided|recorded|reported|specified|stated|tested)|restricted_access)\]?"
    r"|n\. ?[ad]\.?|n/[dk]|todo|tbd|\?+|\.|#(div/0!|value!|ref!|num!|null!|name\?)"
)
_DASH = re.compile(r"[-–—−]+")
_PLUS = re.compile(r"[-/]*[+±][-+/]*|pos(itive)?")
_LIKE_ND = re.compile(r"[a-z]\w{0,3}dm?|hf\w*|dm2?")  # HFD, T2D
_CONTINENTS = frozenset({"af", "an", "as", "au", "eu", "oc", "sa", "emea", "apac", "latam"})
_GENOTYPES = frozenset({"wt", "wildtype", "wild type", "wild-type", "het", "non-null"})
NINES = re.compile(r"(-9+|99+)(\.0+|\.9+)?")
_MAY_BE_NINES = re.compile(r"day|week|time|temp|celsius|change|delta|diff|latitude|longitude")
_ID = re.compile(r"(^|[\W_])id$|^[fi]id$")
# With two classes, one of these settles which is the control.
CONTROL_NAMES = frozenset({"control", "controls", "ctr", "ctrl", "healthy", "0", "no", "false"})


def is_standard(word: str) -> bool:
    """Whether a word, in lower case, is how programs or the sequence archives say "missing"."""
    return word in MISSING or _INSDC.fullmatch(word) is not None


def may_be_missing(word: str) -> bool:
    """Whether a word, in lower case, is missing in a column of numbers."""
    return is_standard(word) or word == "nd" or any(p.fullmatch(word) for p in (_NO_VALUE, _DASH))


def missing_words(heading: str, words: Counter[str]) -> set[str]:
    """Those of a column's cells that are missing. Both arguments are in lower case."""
    missing = set(filter(may_be_missing, words))
    others = words.keys() - missing
    codes = {word for word in others if NINES.fullmatch(word)}
    if codes:
        rest = [number for word in others - codes if (number := _number(word)) is not None]
        missing |= {code for code in codes if _is_code(heading, float(code), words[code], rest)}
    return {word for word in missing if not _is_label(heading, word, others - missing)}


def _number(word: str) -> float | None:
    found = re.match(r"-?\d*\.?\d+(e[-+]?\d+)?", word)
    return float(found[0]) if found else None


def _is_label(heading: str, word: str, others: set[str]) -> bool:
    """``-`` beside ``+``, ND (normal diet) beside HFD, and NA (North America) beside EU."""
    if word == "na":
        headed = "continent" in heading or "region" in heading
        return others <= _CONTINENTS and len(others) >= 2 - headed
    if word == "null":  # a knockout
        return not others.isdisjoint(_GENOTYPES)
    dash = _DASH.fullmatch(word)
    if not dash and word != "nd":
        return False
    if len(others) <= 1:  # what one label is compared with
        return all(_number(other) is None for other in others)
    if dash:
        return any(map(_PLUS.fullmatch, others))
    return "diet" in heading or (
        any(map(_LIKE_ND.fullmatch, others)) and not others & CONTROL_NAMES
    )


def _is_code(heading: str, code: float, count: int, rest: list[float]) -> bool:
    """A number such as -9 or 999 is a code if it lies far from the column's other numbers."""
    if _ID.search(heading) or (abs(code) < 100 and _MAY_BE_NINES.search(heading)):
        return False
    if code < 0 and min(rest, default=0) >= 0:
        return code < -9 or len(rest) > 1
    times = 2 if count > 1 and len(rest) > 10 else 4
    return bool(rest) and abs(code) > times * max(map(abs, rest))
