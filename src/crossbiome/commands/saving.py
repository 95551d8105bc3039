"""The second half of every command: from tables to a recorded, saved and drawn Result."""

import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossbiome import __version__
from crossbiome.data.journal import Note, announce, journal
from crossbiome.data.study import Study
from crossbiome.execution.fingerprint import library_versions
from crossbiome.io.output.atomic import check_folder_target, new_folder
from crossbiome.io.output.result import Result, write_result
from crossbiome.io.sheets.manifest import listed_files


def check_out(
    out: Path | str | None, options: Mapping[str, Any], *sources: object, command: str = ""
) -> None:
    """Call first, so that a refused destination costs no work. No input may be replaced."""
    if out is not None:
        inputs = inputs_of(options, *sources)
        force = options.get("force", False)
        check_folder_target(Path(out), force=force, inputs=inputs, command=command)


def inputs_of(options: Mapping[str, Any], *sources: object) -> list[object]:
    """A command's tables, and the files that its options and its manifest name."""
    named = map(options.get, ("manifest", "taxonomy", "synonyms", "pipeline"))
    return [*sources, *named, *listed_files(options.get("manifest"))]


def describe_study(study: Study) -> dict[str, Any]:
    """JSON-ready facts about the data, without sample ids."""
    dataset = study.dataset
    return dataset.provenance | {
        "samples": len(dataset.samples),
        "subjects": len(set(study.subject)),
        "features": len(dataset.features),
        "units": str(dataset.units),
        "cohorts": {name: int((study.cohort == name).sum()) for name in study.cohorts},
        "outcome": None if study.outcome is None else asdict(study.outcome),
    }


def package_versions() -> dict[str, str]:
    return {"crossbiome": __version__, "python": platform.python_version()} | library_versions()


def build_result(
    command: str,
    study: Study,
    tables: dict[str, pd.DataFrame],
    *,
    summary: str,
    settings: Mapping[str, Any],
    notes: Iterable[Note] = (),
    files: dict[str, str] | None = None,
    **record: Any,
) -> Result:
    """`record_result` with the study's description, its notes and the samples it left out."""
    return record_result(
        command, tables, summary=summary, settings=settings, data=describe_study(study),
        notes=[*study.dataset.notes, *notes], left_out=study.dataset.left_out, files=files,
        **record,
    )  # fmt: skip


def record_result(
    command: str,
    tables: dict[str, pd.DataFrame],
    *,
    summary: str,
    settings: Mapping[str, Any],
    data: Mapping[str, Any],
    notes: Sequence[Note] = (),
    left_out: Mapping[str, str] | None = None,
    files: dict[str, str] | None = None,
    **record: Any,
) -> Result:
    """Add to a command's tables what every result holds, and announce its notes.

    ``left_out`` gives the reason for each sample id, and becomes a table.
    """
    notes = list(dict.fromkeys([*notes, *journal().notes]))
    announce(notes)
    if readings := journal().readings:
        tables = tables | {"reading": pd.DataFrame(map(asdict, readings.values()), dtype=object)}
    if left_out is not None:
        reasons = pd.DataFrame(left_out.items(), columns=["sample_id", "reason"], dtype=object)
        tables = tables | {"left_out": reasons}
    shared = {
        "summary": summary,
        "settings": {name: _setting(value) for name, value in settings.items() if name != "force"},
        "seed": settings.get("seed", 0),
        "versions": package_versions(),
        "data": dict(data),
        "notes": [asdict(note) for note in notes],
    }
    return Result(command, tables, shared | record, files or {})


def _setting(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_setting(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value) if isinstance(value, Path) else f"<{type(value).__name__}>"


def save(
    result: Result,
    out: Path | str | None,
    options: Mapping[str, Any],
    add_files: Callable[[Path], object] | None = None,
) -> Result:
    """Write the folder with its figures and report, all at once. Without ``out``, do nothing.

    ``add_files`` puts further files into the folder while it is being prepared.
    """
    if out is None:
        return result
    with new_folder(Path(out), force=options.get("force", False)) as staged:
        write_result(result, staged)
        if add_files is not None:
            add_files(staged)
        if result.command != "simulate":
            from crossbiome.commands._frame.pages import draw_report
            from crossbiome.io.output.result import load_result

            # Reading such a table back would double the memory.
            huge = {name: rows for name, rows in result.tables.items() if len(rows) > 1_000_000}
            draw_report(load_result(staged, held=huge), staged)
    return replace(result, folder=Path(out))
