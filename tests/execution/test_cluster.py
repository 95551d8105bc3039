"""A real scheduler and worker processes, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import crossbiome
from tests.cohorts import DESIGN, QUICK, small_study

distributed = pytest.importorskip("distributed")
STUDY = small_study()


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def test_evaluate_gives_the_local_result(client):
    options = DESIGN | {"model": f"{QUICK},lasso", "scheme": "lodo,cv"}
    remote = crossbiome.evaluate(*STUDY, **options, scheduler=client.scheduler.address)
    pd.testing.assert_frame_equal(
        remote.predictions, crossbiome.evaluate(*STUDY, **options).predictions
    )
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "crossbiome" in name]


def test_search_survives_a_worker_killed_in_mid_task(client):
    grid = {"model": "forest:3000,knn", "filter": [f"prevalence:0.{k}" for k in range(9)]}
    processes = client.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            crossbiome.search, *STUDY, **DESIGN, grid=grid, scheduler=client.scheduler.address
        )
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            assert not running.done(), running.result()
            time.sleep(0.005)
        os.kill(processes[busy[0]], signal.SIGKILL)
        remote = running.result(timeout=300)
    local = crossbiome.search(*STUDY, **DESIGN, grid=grid)
    pd.testing.assert_frame_equal(remote.ranking, local.ranking, check_exact=True)


def test_a_scheduler_that_is_no_address_is_named():
    with pytest.raises(crossbiome.InputError, match="No Dask scheduler answers"):
        crossbiome.evaluate(*STUDY, **DESIGN, scheduler="nonsense://127.0.0.1:1")
