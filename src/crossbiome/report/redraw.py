"""Replacing the report of a saved result."""

from pathlib import Path

from jinja2 import UndefinedError

from crossbiome.data.errors import InputError
from crossbiome.io.atomic import RESULT_MARKER, claim, scratch_in
from crossbiome.io.files import user_path
from crossbiome.io.result import Result, load_result
from crossbiome.report.render import REPORT, draw_result


def redraw(folder: Result | Path | str) -> Path:
    """Draw ``report.html`` and the figures again from the tables of a result folder.

    Nothing is replaced until everything is drawn, and other files in the folder are left alone.
    """
    if isinstance(folder, Result):
        if folder.folder is None:
            raise InputError(
                f"This result is not saved. Give {folder.command} a folder as out=, and it gets "
                "its report there."
            )
        folder = folder.folder
    folder = user_path(folder)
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
        drawn = [*staged.glob("*/*"), staged / REPORT]
        claim(folder, (path.relative_to(staged).as_posix() for path in drawn), staged)
        for path in [*drawn, staged / RESULT_MARKER]:
            (folder / path.parent.relative_to(staged)).mkdir(exist_ok=True)
            path.replace(folder / path.relative_to(staged))
    return folder / REPORT
