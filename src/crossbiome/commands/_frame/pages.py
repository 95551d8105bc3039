"""Finding the page of a result, which is ``page.py`` in its command's folder."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from crossbiome import COMMANDS
from crossbiome.io.output.result import Result


def has_page(command: str) -> bool:
    return command in COMMANDS and find_spec(f"crossbiome.commands.{command}.page") is not None


def draw_report(result: Result, destination: Path) -> None:
    """Write the report and figures of a loaded result into any folder."""
    from crossbiome.reporting.render import render  # Matplotlib is slow to import

    layout = import_module(f"crossbiome.commands.{result.command}.page")
    render(result, destination, layout.page, getattr(layout, "sample_pages", None))
