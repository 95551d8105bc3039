"""Cleaning up when a scheduler or ``kill`` ends the process."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exit_on_terminate() -> Iterator[None]:
    """Within the block, SIGTERM runs ``finally`` clauses, unless the program has its own handler.

    Keep the block short: Python sees the signal only once a compiled call has returned.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
