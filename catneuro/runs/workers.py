"""The workers of a job.

Local workers are threads, since all heavy code runs without the GIL and threads share
one copy of the data. Independent tasks go to a `task_pool`, whose workers are those
threads or those of a Dask cluster.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from catneuro.runs.pools import Result, Scheduler, Stop, TaskPool, unwanted

if TYPE_CHECKING:
    from catneuro.runs.cluster import ClusterPool

__all__ = [
    "Scheduler",
    "Stop",
    "current_cluster",
    "on_cluster",
    "task_pool",
    "worker_count",
    "worker_pool",
]

current_cluster: "ContextVar[ClusterPool | None]" = ContextVar(
    "current_cluster", default=None
)


def worker_count(requested: int | None) -> int:
    """The number asked for, or else every core that this process may use.

    That takes account of a container's quota, as well as of the process's affinity.
    """
    if requested is not None:
        return requested
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def worker_pool(
    requested: int | None, initializer: Callable[[], object] | None = None
) -> Iterator[ThreadPoolExecutor]:
    """Threads that drop their queued work when the block is left, as on Ctrl-C."""
    pool = ThreadPoolExecutor(worker_count(requested), "catneuro", initializer)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class _LocalPool(TaskPool):
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def _submit(
        self, function: Callable[..., Result], task: tuple[Any, ...]
    ) -> Future[Result]:
        return self._executor.submit(function, *task)


@contextmanager
def on_cluster(scheduler: Scheduler) -> Iterator[None]:
    """Make the jobs in this block use that Dask scheduler's workers, if one is given.

    The scheduler is not a setting of a run, since it changes no result and may be gone
    when the run is resumed.
    """
    if scheduler is None:
        yield
        return
    from catneuro.runs.cluster import cluster_pool

    with cluster_pool(scheduler) as pool:
        token = current_cluster.set(pool)
        try:
            yield
        finally:
            current_cluster.reset(token)


@contextmanager
def task_pool(workers: int | None) -> Iterator[TaskPool]:
    """The cluster's workers inside `on_cluster`, or else so many threads.

    However the pool ends, so does its work: what is queued is dropped, and in what runs
    every `Stop` is set.
    """
    if cluster := current_cluster.get():
        yield cluster
        return
    left = threading.Event()
    with worker_pool(workers, lambda: unwanted.set(left.is_set)) as pool:
        try:
            yield _LocalPool(pool)
        finally:
            left.set()
