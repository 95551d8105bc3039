"""Cleaning up when a scheduler or ``kill`` ends the process."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_cleanups: list[Callable[[], None]] = []


def _terminate(number: int, _: object) -> None:
    # An exception raised here would be lost if the signal came during a finaliser.
    for cleanup in reversed(_cleanups):
        with suppress(Exception):
            cleanup()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def before_termination(cleanup: Callable[[], None]) -> Iterator[None]:
    """Within the block, SIGTERM calls ``cleanup`` first, unless the program handles it itself.

    Keep the block short: Python sees the signal only once a compiled call has returned.
    """
    previous = signal.getsignal(signal.SIGTERM)
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or previous not in (signal.SIG_DFL, _terminate):
        yield
        return
    _cleanups.append(cleanup)
    try:
        signal.signal(signal.SIGTERM, _terminate)
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        _cleanups.pop()
