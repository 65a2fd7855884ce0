"""One way to spread work, whether it runs here, in other processes or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from trajstore.base.errors import TrajstoreError
from trajstore.base.system import without_ctrl_c

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_CLUSTER_WAIT_SECONDS = 10


class Workers:
    def __init__(self, executor: "Executor | None" = None, in_flight: int = 1, *, remote: bool = False) -> None:
        self._executor = executor
        self._in_flight = in_flight
        # Whether the work may run on other hosts.
        self.remote = remote

    @property
    def serial(self) -> bool:
        return self._executor is None

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Results come in order, and only a few wait in memory.

        The function and items must be picklable, with absolute paths. A cluster repeats the work of a worker that
        it lost, so the function must change nothing.
        """
        if self._executor is None:
            yield from map(function, items)
            return
        waiting: deque[Future[_Result]] = deque()
        for item in items:
            waiting.append(self._executor.submit(function, item))
            if len(waiting) >= self._in_flight:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def workers(jobs: int = 1, cluster: str | None = None) -> Iterator[Workers]:
    if cluster is not None and jobs > 1:
        raise TrajstoreError("give either --jobs or --cluster: a cluster uses all of its workers.")
    if cluster is None and jobs <= 1:
        yield Workers()
        return
    with _processes(jobs) if cluster is None else _cluster(cluster) as pool:
        yield pool


@contextmanager
def _processes(jobs: int) -> Iterator[Workers]:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # An SQLite connection must not be carried across a fork.
    executor = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), initializer=_follow_parent)
    try:
        with without_ctrl_c():
            for _ in range(jobs):
                executor.submit(int)
        yield Workers(executor, in_flight=2 * jobs)
    except BrokenExecutor:
        raise TrajstoreError(
            "a worker process died, perhaps for lack of memory. What was stored is intact; try again with fewer --jobs."
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """A worker ends when its parent is killed."""
    import multiprocessing

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    from concurrent.futures import CancelledError

    try:
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError:
        raise TrajstoreError("--cluster needs Dask: run pip install '.[cluster]' in a clone of trajstore.") from None
    try:
        # A client that is given a malformed address hangs as it is cleaned up.
        get_address_host_port(address)
        client = Client(address, timeout=_CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise TrajstoreError(f"{address}: no Dask scheduler answers there ({error}). Check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_WAIT_SECONDS)
        except TimeoutError:
            raise TrajstoreError(f"{address}: the cluster has no worker. Start one with `dask worker`.") from None
        _require_same_release(client.run(_release, on_error="return"), address)
        try:
            yield Workers(client.get_executor(pure=False), 4 * sum(client.nthreads().values()), remote=True)
        except (KilledWorker, CancelledError) as error:
            raise TrajstoreError(
                f"{address}: the cluster lost the work ({type(error).__name__}). What was stored is intact; try again."
            ) from None


def _release() -> tuple[str, int]:
    from trajstore.base.version import __version__
    from trajstore_replay.verdict.judge import RULES_VERSION

    return __version__, RULES_VERSION


def _require_same_release(releases: dict[str, object], address: str) -> None:
    """Other rules would give other verdicts. A worker that has just gone is the scheduler's matter."""
    for worker, release in releases.items():
        if not isinstance(release, OSError) and release not in (_release(), list(_release())):
            raise TrajstoreError(f"{address}: the worker {worker} lacks trajstore {_release()[0]}. Install it there.")
