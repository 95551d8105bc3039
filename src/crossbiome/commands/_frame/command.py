"""The one frame that runs every command."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import cast

from crossbiome.commands._frame.run import Run
from crossbiome.data.journal import Journal, Note, announce, new_journal
from crossbiome.errors import InputError, counted
from crossbiome.execution.threads import limit_threads
from crossbiome.io.output.result import Result
from crossbiome.options.declaring import Arguments, Declared, Returned, takes
from crossbiome.options.running import OutputOptions, RunOptions

_MOST_SHOWN = 12
log = logging.getLogger("crossbiome")


def command(
    group: Callable[Arguments, Declared],
) -> Callable[[Callable[[Declared, Run], Returned]], Callable[Arguments, Returned]]:
    """Make a command of a function of its options and its `Run`.

    The options are checked and the destination is guarded before any work. The function runs
    within ``--threads``, a `Result` that it returns is saved, and its notes are shown however it
    ends.
    """

    def decorate(work: Callable[[Declared, Run], Returned]) -> Callable[Arguments, Returned]:
        name = work.__module__.removeprefix("crossbiome.commands.").removesuffix(".run")

        @wraps(work)
        def framed(options: Declared) -> Returned:
            threads = options.threads if isinstance(options, RunOptions) else None
            with new_journal() as journal, limit_threads(threads), ExitStack() as held:
                run = Run(name.replace(".", " "), options, held)
                try:
                    run.guard()
                    returned = work(options, run)
                    if isinstance(returned, Result) and returned.folder is None:
                        returned = cast(Returned, run.save(returned))
                except (InputError, OSError) as error:
                    _explain(error, journal)
                    raise
                if isinstance(options, OutputOptions):
                    announce(list(journal.notes))
                    _show_readings(journal)
                return returned

        return takes(group)(framed)

    return decorate


def _explain(error: Exception, journal: Journal) -> None:
    """Show what was noted before a failure, which often has its cause there."""
    reasons = Counter(journal.left_out.values()).most_common(_MOST_SHOWN)
    notes = list(journal.notes)
    notes += [Note(f"Left out: {counted(count, 'sample')} ({why}).") for why, count in reasons]
    announce(notes)
    _show_readings(journal)
    for note in notes:
        error.add_note(f"Note: {note.text}")


def _show_readings(journal: Journal) -> None:
    readings = list(journal.readings.values())
    for reading in readings[:_MOST_SHOWN]:
        log.info("%s", reading)
    if len(readings) > _MOST_SHOWN:
        log.info("%s more were read.", len(readings) - _MOST_SHOWN)
