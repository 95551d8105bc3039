"""Independent tasks on this machine's threads or on a Dask cluster, with the same results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from crossbiome.errors import InputError, how_to_install
from crossbiome.execution.threads import thread_map


class Executor(Protocol):
    def run(
        self,
        function: Callable[[Any, Any], Any],
        tasks: Sequence[Any],
        finished: Callable[[Any, Any], None],
        description: str,
    ) -> None:
        """Call ``finished(task, function(shared, task))`` for each task, in any order or thread."""


class _Threads:
    def __init__(self, shared: Any, task_bytes: int) -> None:
        self._shared, self._task_bytes = shared, task_bytes

    def run(
        self,
        function: Callable[[Any, Any], Any],
        tasks: Sequence[Any],
        finished: Callable[[Any, Any], None],
        description: str,
    ) -> None:
        def complete(task: Any) -> None:
            finished(task, function(self._shared, task))

        thread_map(complete, tasks, description=description, bytes_each=self._task_bytes)


@contextmanager
def open_executor(shared: Any, task_bytes: int, scheduler: str | None) -> Iterator[Executor]:
    """An executor whose tasks all get ``shared``; on the cluster at ``scheduler``, if given."""
    if scheduler is None:
        yield _Threads(shared, task_bytes)
        return
    try:
        from crossbiome.execution.cluster import open_cluster
    except ImportError as error:
        raise InputError(f"--scheduler needs Dask. {how_to_install('cluster')}") from error
    with open_cluster(shared, scheduler) as cluster:
        yield cluster
