"""Replacing the report of a saved result."""

from pathlib import Path

from jinja2 import UndefinedError

from crossbiome.data.errors import InputError
from crossbiome.io.atomic import scratch_in
from crossbiome.io.result import load_result
from crossbiome.report.render import REPORT, draw_result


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
    with scratch_in(folder, folder) as staged:
        try:
            draw_result(load_result(folder), staged)  # another run may have replaced it by now
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, UndefinedError) as error:
            raise InputError(
                f"{folder} cannot be drawn ({type(error).__name__}: {error}). If its tables or "
                "run.json were edited, restore them or run the analysis again."
            ) from error
        for path in [*staged.glob("*/*"), staged / REPORT]:
            (folder / path.parent.relative_to(staged)).mkdir(exist_ok=True)
            path.replace(folder / path.relative_to(staged))
    return folder / REPORT
