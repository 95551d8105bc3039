"""The executor for Dask distributed."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker
from threadpoolctl import threadpool_limits

from crossbiome.errors import InputError
from crossbiome.execution.fingerprint import code_fingerprint
from crossbiome.execution.progress import progress
from crossbiome.execution.threads import limit_threads


class _SharedData(WorkerPlugin):
    """The scheduler hands a plugin once to each worker, also to those that join later."""

    def __init__(self, shared: Any) -> None:
        self.shared = shared
        self.fingerprint = code_fingerprint()

    def setup(self, worker: Any) -> None:
        # Held for the whole run: tasks on several threads would undo each other's limit.
        self._blas = threadpool_limits(1, user_api="blas")

    def teardown(self, worker: Any) -> None:
        self._blas.restore_original_limits()


def _on_worker(task: Any, function: Callable[[Any, Any], Any], plugin: str) -> Any:
    worker = get_worker()
    data: Any = worker.plugins[plugin]
    if data.fingerprint != code_fingerprint():
        raise InputError(
            f"The worker {worker.address} runs other versions of crossbiome or its libraries, so "
            "its results could differ. Start the workers from the same environment."
        )
    with limit_threads(1):
        return function(data.shared, task)


class Cluster:
    def __init__(self, client: Client, plugin: str) -> None:
        self._client, self._plugin = client, plugin

    def run(
        self,
        function: Callable[[Any, Any], Any],
        tasks: Sequence[Any],
        finished: Callable[[Any, Any], None],
        description: str,
    ) -> None:
        futures = self._client.map(
            _on_worker, list(tasks), function=function, plugin=self._plugin, pure=False
        )
        task_of = dict(zip(futures, tasks, strict=True))
        del futures
        with progress(description, len(tasks)) as advance:
            for future in as_completed(list(task_of), loop=self._client.loop):
                try:
                    value = future.result()
                except KilledWorker as error:
                    raise InputError(
                        "Several workers died on the same task, most likely for lack of memory. "
                        "Give them more, and run the same command again."
                    ) from error
                finished(task_of.pop(future), value)
                future.release()  # or the cluster would compute it again if its worker died
                advance()


@contextmanager
def open_cluster(shared: Any, scheduler: str) -> Iterator[Cluster]:
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Give the address that 'dask scheduler' "
            "prints, such as tcp://HOST:8786."
        ) from error
    with client:
        plugin = f"crossbiome-{uuid.uuid4()}"
        client.register_plugin(_SharedData(shared), name=plugin)
        if not client.nthreads():
            logging.getLogger("crossbiome").warning("Waiting for a worker to join %s.", scheduler)
        try:
            yield Cluster(client, plugin)
        finally:
            with suppress(OSError):  # a dead worker cannot answer, and holds no data either
                client.unregister_worker_plugin(plugin)
