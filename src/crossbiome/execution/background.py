"""Work whose result is needed only later."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from crossbiome.execution.threads import thread_budget

Value = TypeVar("Value")


def in_background(function: Callable[[], Value]) -> Callable[[], Value]:
    """Start ``function`` now if there is a thread to spare. The returned function waits for it."""
    if thread_budget() == 1:
        return function
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    # Unlike a pool's thread, a daemon does not hold up the exit after an error or Ctrl-C.
    Thread(target=run, daemon=True).start()
    return future.result
