"""docs/performance.md: a section for each benchmark, under a list of the ratios that fall short."""

import re
from itertools import takewhile

from benchmarks.harness import markdown_table

TARGET = 2
NOT_RUN = "Not measured yet."
_OPENING = f"""# Performance

`python -m benchmarks` writes this page, and `python -m benchmarks NAME` one of its sections. Run it
on an idle machine that has R, GNU time and the [shared data](development.md). To change a section's
text, edit the docstring of `benchmarks/NAME.py`.

A ratio is the peer's time over ours, measured side by side in one run. Times are wall seconds (s),
and memory is in gigabytes (GB). Unless a section says otherwise, kernels are already compiled and
both sides get the threads that it names.

## Where we are not ahead

Every ratio on this page that is under {TARGET}. The sections give the reasons that we know.
"""
_HEADING = re.compile(r"^## (.+ \(`(\w+)`\))$", re.MULTILINE)
_TABLE = re.compile(r"^### (.+)\n\n((?:\|.*\n?)+)", re.MULTILINE)


def section(name, title, method, conditions=NOT_RUN, printed=""):
    """Of all that the benchmark ``printed``, only the tables are kept."""
    tables = (table[0].strip() for table in _TABLE.finditer(printed))
    return "\n\n".join([f"## {title} (`{name}`)", method, f"*{conditions}*", *tables])


def sections_of(page):
    """By the name of their benchmark."""
    parts = (part.strip() for part in re.split(r"^(?=## )", page, flags=re.MULTILINE))
    return {heading[2]: part for part in parts if (heading := _HEADING.match(part))}


def page_of(sections):
    rows = [row for text in sections for row in shortfalls(text)]
    found = markdown_table(rows) if rows else "None has been measured."
    return "\n\n".join([_OPENING.strip(), found, *sections]) + "\n"


def shortfalls(text):
    heading, name = _HEADING.match(text).groups()
    anchor = re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))
    for title, table in _TABLE.findall(text):
        header, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
        naming = list(takewhile(lambda column: not column.endswith(("(s)", "ratio")), header))
        for cells in rows:
            job = "; ".join(
                f"{column}: {cell}" for column, cell in zip(naming, cells, strict=False)
            )
            for column, cell in zip(header, cells, strict=True):
                if column.endswith("ratio") and _falls_short(cell):
                    yield {
                        "section": f"[{name}](#{anchor})", "table": title, "row": job,
                        "ratio": f"{column.removesuffix('ratio')}{cell}",
                    }  # fmt: skip


def _falls_short(cell):
    """A bound, such as "over 1.5", counts as its number."""
    number = re.search(r"\d[\d.]*(e[-+]\d+)?", cell.replace(",", ""))
    return number is not None and float(number[0]) < TARGET
