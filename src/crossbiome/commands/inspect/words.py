"""An inspection as text for a terminal."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from crossbiome.data.taxonomy import short_name
from crossbiome.errors import listing

_MOST_ROWS = 40
_MOST_PAIRS = 10
_WIDEST_VALUES = 70


def inspection_text(facts: dict[str, Any]) -> str:
    """``facts`` is `Inspection.to_dict`. Warnings come last, where the eye lands."""
    findings = [f"Note: {text}" for text in facts["notes"]]
    findings += [f"Warning: {text}" for text in facts["warnings"]]
    if facts["units"] is not None and not facts["warnings"]:
        unchecked = "" if facts["outcome"] else " Give --outcome to check the labels too."
        verdict = "No problem was found."
        if facts["notes"] or facts["left_out"] or facts["values"].get("share_unclassified"):
            verdict = "Something was assumed or set aside, as said above. Check that it is right."
        findings.append(verdict + unchecked)
    parts = [_overview(facts), _columns(facts["columns"]), _cohorts(facts)]
    parts += [_left_out(facts["left_out"]), _duplicates(facts["duplicates"]), findings]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _overview(facts: dict[str, Any]) -> list[str]:
    values = facts["values"]
    rows = [
        (name.capitalize(), facts.get(name))
        for name in ("format", "orientation", "database", "level")
    ]
    for name in ("samples", "features"):
        if facts[name]:
            rows.append((name.capitalize(), f"{facts[name]:,} ({_examples(facts, name)})"))
    rows.append(("Units", facts["units"]))
    if values:
        extent = f"{_number(values['smallest'])} to {_number(values['largest'])}"
        rows.append(("Values", f"{extent}; {values['share_of_zeros']:.0%} are zero"))
    if "sample_totals" in values:
        low, median, high = map(_number, values["sample_totals"])
        rows.append(("Sample totals", f"{low} to {high}; median {median}"))
    if "share_unclassified" in values:
        rows.append(("Unclassified or excluded", f"{values['share_unclassified']:.1%}, set aside"))
    rows.append(("Outcome", facts["outcome"]))
    if facts["design"].get("cohort") or facts["design"].get("levels"):
        rows.append(("Design", facts["design"]["summary"]))
    if facts["samples_used"] not in (None, facts["samples"]):
        rows.append(("Samples used", f"{facts['samples_used']:,}"))
    return _aligned([row for row in rows if row[1]])


def _examples(facts: dict[str, Any], name: str) -> str:
    texts = map(short_name if name == "features" else str, facts[f"first_{name}"])
    shown = [text if len(text) <= 32 else f"{text[:31]}…" for text in texts]
    return listing(shown) + (", …" if facts[name] > len(shown) else "")


def _columns(columns: list[dict[str, Any]]) -> list[str]:
    rows = []
    for facts in columns:
        if "range" in facts:
            values = " to ".join(map(_number, facts["range"]))
        else:
            values = ", ".join(f"{name} ({count:,})" for name, count in facts["commonest"].items())
            if len(values) > _WIDEST_VALUES or facts["distinct"] > len(facts["commonest"]):
                values = values[:_WIDEST_VALUES].rpartition("), ")[0]
                values = f"{values}), …" if values else "…"
        rows.append((facts["name"], facts["missing"], facts["distinct"], values))
    return _table(("Metadata column", "Missing", "Distinct", "Values"), rows, _MOST_ROWS)


def _cohorts(facts: dict[str, Any]) -> list[str]:
    cohorts = facts["cohorts"]
    repeats = any(row["subjects"] < row["samples"] for row in cohorts)
    if not (len(cohorts) > 1 or facts["outcome"] or repeats):
        return []
    keys = ("cohort", "samples", "subjects", "features")
    rows = [(*(row[key] for key in keys), *row.get("classes", {}).values()) for row in cohorts]
    return _table((*map(str.capitalize, keys), *cohorts[0].get("classes", {})), rows, _MOST_ROWS)


def _left_out(left_out: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for sample, reason in left_out.items():
        by_reason[reason].append(sample)
    rows = [(reason, len(samples), listing(samples, 3)) for reason, samples in by_reason.items()]
    return _table(("Left out because", "Samples", "Ids"), rows, _MOST_ROWS)


def _duplicates(pairs: list[dict[str, Any]]) -> list[str]:
    rows = [
        (*pair["samples"], " and ".join(dict.fromkeys(pair["cohorts"])), f"{pair['distance']:.3f}")
        for pair in pairs
    ]
    return _table(("Near-duplicate", "Of", "Cohorts", "Distance"), rows, _MOST_PAIRS)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int) -> list[str]:
    if not rows:
        return []
    more = [f"… and {len(rows) - most:,} more; --json lists them all."] if len(rows) > most else []
    return _aligned([header, *rows[:most]]) + more


def _aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Columns of counts align right, and the rest left."""
    columns = []
    for cells in zip(*rows, strict=True):
        texts = [f"{cell:,}" if isinstance(cell, int) else _printable(cell) for cell in cells]
        pad = str.rjust if isinstance(cells[-1], int) else str.ljust
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _printable(cell: Any) -> str:
    text = ", ".join(map(str, cell)) if isinstance(cell, list) else str(cell)
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
