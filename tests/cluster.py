"""A real Dask cluster of two worker processes on the loopback interface.

Import the fixture into a test module: `from tests.cluster import cluster  # noqa: F401`.
"""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import pytest

LOOPBACK = "127.0.0.1"


@dataclass
class Cluster:
    client: object

    def as_backend(self):
        """A context in which joblib sends its work to this cluster."""
        self.client.wait_for_workers(2, timeout=120)
        return joblib.parallel_config(backend="dask")

    def worker_pids(self):
        self.client.wait_for_workers(2, timeout=120)
        return set(self.client.run(os.getpid).values())

    def killer(self, marker):
        """A function that ends the first worker to call it, with no clean-up, as a crash would.

        It creates the file `marker` first, and does nothing once that exists or outside a worker.
        """
        workers = self.worker_pids()

        def kill_once():
            if os.getpid() in workers:
                with suppress(FileExistsError):
                    Path(marker).touch(exist_ok=False)
                    os._exit(1)

        return kill_once


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
            silence_logs=logging.CRITICAL,
        ) as local,
        distributed.Client(local) as client,
    ):
        yield Cluster(client)
