"""The error that users can act on, and the pieces of its messages."""

import difflib
import shlex
import sys
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """A file or an option is unusable. The message names the place and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the library's stack."""
        return [f"InputError: {self}"]


def listing(values: Iterable[object], most: int = 12) -> str:
    """``'a', 'b' and 3 more``."""
    items = [repr(str(value)) for value in values]
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown or "none"


def counted(number: int, noun: str) -> str:
    """``1 sample``, ``1,200 samples``."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def suggestion(wanted: str, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known spelling, or nothing."""
    by_folded = {str(name).casefold(): str(name) for name in known}
    near = difflib.get_close_matches(wanted.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def choose(wanted: str, known: Collection[str], what: str) -> str:
    """The member of ``known`` that ``wanted`` spells, in any letter case."""
    if wanted in known:
        return wanted
    matches = [name for name in known if name.casefold() == wanted.strip().casefold()]
    if len(matches) == 1:
        return matches[0]
    raise InputError(
        f"Unknown {what} {wanted!r}.{suggestion(wanted, known)} Choose from {listing(known, 40)}."
    )


def how_to_install(extra: str) -> str:
    """This Python's pip finds crossbiome installed, and adds only what the extra needs."""
    return f'Run: {shlex.quote(sys.executable)} -m pip install "crossbiome[{extra}]"'
