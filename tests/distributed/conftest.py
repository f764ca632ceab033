import os
import signal
from contextlib import contextmanager
from unittest import mock

import pytest
from distributed import Client, LocalCluster

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


@contextmanager
def two_workers():
    """Dask leaves OMP_NUM_THREADS=1 behind in this process, which later tests must not meet."""
    with (
        mock.patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        Client(cluster) as own,
    ):
        yield own


@pytest.fixture(scope="module")
def client():
    with two_workers() as own:
        yield own


@pytest.fixture
def kill_a_worker(client):
    """Its nanny starts another, as a real cluster's would."""
    client.wait_for_workers(2)
    victim = min(client.run(os.getpid).values())
    yield lambda: os.kill(victim, signal.SIGKILL)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid, on_error="ignore").values()
