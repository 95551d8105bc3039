"""Replacing the report of a saved result."""

from pathlib import Path

from jinja2 import UndefinedError

from crossbiome.data.errors import InputError
from crossbiome.io.atomic import scratch_in
from crossbiome.io.result import load_result
from crossbiome.report.render import FIGURES, REPORT, draw_result


def redraw(folder: Path | str) -> Path:
    """Draw ``report.html`` and the figures again from the tables of a result folder.

    Nothing is replaced until everything is drawn, and other files in the folder are left alone.
    """
    folder = Path(folder)
    result = load_result(folder)
    if result.command == "simulate":
        raise InputError(
            f"{folder} holds simulated data, which have no report. Give its tables to a command "
            "such as evaluate."
        )
    with scratch_in(folder, folder / REPORT) as staged:
        try:
            draw_result(result, staged)
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, UndefinedError) as error:
            raise InputError(
                f"{folder} cannot be drawn ({type(error).__name__}: {error}). If its tables or "
                "run.json were edited, restore them or run the analysis again."
            ) from error
        (folder / FIGURES).mkdir(exist_ok=True)
        for path in (*(staged / FIGURES).iterdir(), staged / REPORT):
            path.replace(folder / path.relative_to(staged))
    return folder / REPORT
