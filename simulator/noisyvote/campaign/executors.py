"""Where tasks run: here, on this machine's cores, or on a Dask cluster. The results are the same."""

import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from noisyvote.campaign.work import Backlog, Unit
from noisyvote.campaign.worker import Done, Worker, join_pool, perform_in_pool, perform_remotely
from noisyvote_hw.errors import DeviceError, InputError

_ATTEMPTS = 3  # pools in a row that break before they finish a task
_CONNECT_S, _FIRST_WORKER_S = 5, 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def here(worker: Worker, backlog: Backlog, progress: Callable[[Unit, float], None]) -> Generator[Done, None, None]:
    with threadpool_limits(1):
        for task in backlog.tasks(1):
            yield worker.perform(task, progress)


def in_pool(worker: Worker, backlog: Backlog, workers: int) -> Generator[Done, None, None]:
    """When a process dies the pool is started afresh, and given the tasks that were under way."""
    tasks, setting, failures = backlog.tasks(workers), (worker.parcel(), os.getpid()), 0
    while True:
        pool = ProcessPoolExecutor(workers, initializer=join_pool, initargs=setting, env=_ONE_THREAD)
        running: dict[Future[Done], list[Unit]] = {}
        taken: list[list[Unit]] = []
        try:
            while (taken := list(islice(tasks, 2 * workers - len(running)))) or running:
                while taken:
                    running[pool.submit(perform_in_pool, taken[0])] = taken[0]
                    del taken[0]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    done, failures = future.result(), 0
                    del running[future]
                    yield done
            return
        except BrokenExecutor as error:
            if (failures := failures + 1) == _ATTEMPTS:
                mend = "it may have run out of memory; try fewer --workers"
                raise DeviceError(f"a worker process died {_ATTEMPTS} times in a row; {mend}") from error
            tasks = chain(list(running.values()), taken, tasks)
        finally:
            pool.shutdown(kill_workers=bool(running))


def on_dask(worker: Worker, backlog: Backlog, address: str) -> Generator[Done, None, None]:
    """The scheduler itself redoes a lost worker's tasks."""
    with _client(address) as client:
        from distributed import KilledWorker, as_completed

        parcel, threads = client.submit(bytes, worker.parcel(), pure=False), sum(client.nthreads().values())
        tasks, running = backlog.tasks(threads), as_completed(loop=client.loop)
        running.update(
            [client.submit(perform_remotely, parcel, task, pure=False) for task in islice(tasks, 4 * threads + 16)]
        )
        try:
            for future in running:
                done = future.result()
                running.update([client.submit(perform_remotely, parcel, task, pure=False) for task in islice(tasks, 1)])
                yield done
        except (KilledWorker, CancelledError, ImportError, OSError) as error:
            raise DeviceError(f"the Dask cluster at {address} failed: {type(error).__name__}: {error}") from error


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs dask.distributed; install it with: pip install "distributed>=2025.1"') from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--dask {address} is no address ({error}); give one like tcp://127.0.0.1:8786") from None
    except (OSError, RuntimeError) as error:
        raise DeviceError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    try:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
            client.run(exec, "import noisyvote.campaign.worker")
        except TimeoutError:
            raise DeviceError(
                f"the Dask scheduler at {address} has no workers; start `dask worker {address}`"
            ) from None
        except ImportError as error:
            raise DeviceError(f"a Dask worker cannot import noisyvote ({error}); install it there") from None
        yield client
    finally:
        with suppress(OSError):
            client.close()
