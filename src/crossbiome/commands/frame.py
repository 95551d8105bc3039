"""What every command does around its own work."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from crossbiome.data.journal import new_journal

Options = ParamSpec("Options")
Returned = TypeVar("Returned")


def command(work: Callable[Options, Returned]) -> Callable[Options, Returned]:
    @wraps(work)
    def run(*inputs: Options.args, **options: Options.kwargs) -> Returned:
        with new_journal():
            return work(*inputs, **options)

    return run
