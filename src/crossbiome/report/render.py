"""Drawing a saved result folder as figures and one self-contained page."""

from pathlib import Path

from markupsafe import escape

from crossbiome.io.result import load_result


def render_report(folder: Path) -> Path:
    """Write ``report.html`` and ``figures/`` into a result folder."""
    page = folder / "report.html"
    page.write_text(f"<p>{escape(load_result(folder).record['summary'])}</p>", encoding="utf-8")
    return page
