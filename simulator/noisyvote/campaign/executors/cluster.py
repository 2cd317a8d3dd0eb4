"""Running on a Dask cluster, whose workers need noisyvote and none of the user's files."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from noisyvote.campaign.backlog import Backlog
from noisyvote.campaign.executors.worker import BatchResult, Worker, perform_remotely
from noisyvote_hw.errors import DeviceError, InputError

_CONNECT_S = 3
_FIRST_WORKER_S = 60
_BATCHES_PER_THREAD = 3  # batches submitted at once, so that no thread waits for the network


class DaskExecutor:
    """Runs batches on a Dask cluster. Workers may join and leave, as the scheduler redoes a lost worker's batches."""

    def __init__(self, worker: Worker, address: str) -> None:
        self._address = address
        self._client = _connected(address)
        try:
            with warnings.catch_warnings():  # large data is sent this way so that it outlives any one worker
                warnings.filterwarnings("ignore", "Sending large graph")
                self._payload = self._client.submit(bytes, worker.payload(), pure=False)
            self._check_workers()  # only now, as a cluster that scales with its load starts no worker without a task
        except BaseException:
            self.close()
            raise

    def execute(self, backlog: Backlog) -> Iterator[BatchResult]:
        """Yield each batch's result as it finishes, until the backlog is empty."""
        from distributed import as_completed

        running = as_completed(loop=self._client.loop)
        under_way = 0
        while backlog.units:
            with self._as_device_errors():
                threads = max(sum(self._client.nthreads().values()), 1)
                while under_way < _BATCHES_PER_THREAD * threads and (batch := backlog.take(threads)):
                    running.add(self._client.submit(perform_remotely, self._payload, batch, pure=False))
                    under_way += 1
                finished = running.next_batch()
            under_way -= len(finished)
            for future in finished:
                with self._as_device_errors():
                    done = future.result()
                yield done

    def close(self) -> None:
        """Close the client with its log muted, as one that is trying to reach a lost scheduler logs a traceback."""
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            with suppress(OSError):
                self._client.close()
        finally:
            log.disabled = was_disabled

    def _check_workers(self) -> None:
        """Wait for the first worker, and check that the workers can import noisyvote."""
        with self._as_device_errors():
            try:
                self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
            except TimeoutError:
                raise DeviceError(f"the Dask cluster has no workers; start one: dask worker {self._address}") from None
            self._client.run(exec, "import noisyvote.campaign.executors.worker")

    @contextmanager
    def _as_device_errors(self) -> Iterator[None]:
        """Turn the cluster's failures into a DeviceError that names the cause."""
        from distributed import KilledWorker

        try:
            yield
        except ImportError as error:
            raise DeviceError(f"a Dask worker lacks a package ({error}); install it there") from error
        except KilledWorker as error:
            raise DeviceError("Dask workers died on one task again and again; give them more memory") from error
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise DeviceError(f"lost touch with the Dask cluster at {self._address}") from error
            raise


def _connected(address: str) -> Any:
    """Return a Dask client that is connected to the scheduler at this address."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise InputError('--dask needs dask.distributed; install it with: pip install "distributed>=2025.1"') from None
    try:
        get_address_host_port(address)  # a Client that is given a bad address hangs as it closes
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"--dask {address} is no address ({error}); give one like tcp://127.0.0.1:8786") from None
    except (OSError, RuntimeError) as error:
        raise DeviceError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
