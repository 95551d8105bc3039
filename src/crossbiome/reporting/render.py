"""Drawing a saved result folder as figures and one self-contained page.

To give a command a page, write ``page.py`` in its folder::

    def page(result: Result) -> Page:
        rows = result.results
        figure = forest_plot(rows.cohort, rows.effect, rows.ci_low, rows.ci_high, axis="Effect")
        plot = Plot("effects", figure, rows, "Each cohort's effect, with its 95% interval.")
        return Page("Biomarkers", [Section("By cohort", ["Some prose.", plot, Table(rows)])])

`blocks` has the parts of a page, whose text is always escaped. The summary, the notes, the samples
left out, ``record["methods"]`` and the provenance are added here.

``page`` runs inside `style.styled`. Start a figure with `forest_plot`, `heat_map` or
`style.canvas`, never with pyplot or a layout engine; pass users' text through `style.label` or
`style.taxon_label`; draw thousands of points with ``rasterized=True``. A figure costs about
0.15 s, so show few.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from crossbiome.io.output.result import Result
from crossbiome.io.output.tidy import write_tidy
from crossbiome.reporting.blocks import Block, Details, Page, Plot
from crossbiome.reporting.cells import cell
from crossbiome.reporting.closing import closing_sections
from crossbiome.reporting.style import styled

REPORT, FIGURES = "report.html", "figures"
_PNG_DPI = 150


def render(
    result: Result,
    destination: Path,
    layout: Callable[[Result], Page],
    sample_pages: Callable[[Result], Iterable[tuple[str, Page, dict[str, Any]]]] | None = None,
) -> None:
    """Write ``report.html``, ``figures/`` and any pages of single samples into a folder."""
    (destination / FIGURES).mkdir(exist_ok=True)
    with styled():
        page = layout(result)
        sections = [part for part in (*page.sections, *closing_sections(result)) if part.blocks]
        plots = _plots(block for section in sections for block in section.blocks)
        images = {plot: _save(plot, destination / FIGURES) for plot in plots}
    environment = Environment(
        loader=PackageLoader("crossbiome.reporting", "."),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "kind": lambda block: type(block).__name__}
    environment.tests["numeric"] = pd.api.types.is_numeric_dtype
    template = environment.get_template("page.html.jinja")
    html = template.render(
        title=page.title,
        sections=sections,
        images=images,
        command=result.command,
        record=result.record,
        of_sample=False,
    )
    (destination / REPORT).write_text(html, encoding="utf-8")
    for path, page, head in sample_pages(result) if sample_pages else ():
        html = template.render(
            title=page.title,
            sections=page.sections,
            command=result.command,
            record=head,
            of_sample=True,
        )
        (destination / path).parent.mkdir(exist_ok=True)
        (destination / path).write_text(html, encoding="utf-8")


def _plots(blocks: Iterable[Block]) -> Iterator[Plot]:
    for block in blocks:
        if isinstance(block, Plot):
            yield block
        elif isinstance(block, Details):
            yield from _plots(block.blocks)


def _save(plot: Plot, folder: Path) -> str:
    """Write a plot's three files, and give its SVG as a data URL."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", plot.name)[:80]
    while (folder / f"{stem}.svg").exists():  # names made from users' text can collide
        stem += "_"
    write_tidy(plot.table, folder / f"{stem}.tsv")
    plot.figure.savefig(folder / f"{stem}.png", dpi=_PNG_DPI, pil_kwargs={"compress_level": 1})
    plot.figure.savefig(folder / f"{stem}.svg", dpi=_PNG_DPI, metadata={"Date": None})
    encoded = base64.b64encode((folder / f"{stem}.svg").read_bytes()).decode()
    return f"data:image/svg+xml;base64,{encoded}"
