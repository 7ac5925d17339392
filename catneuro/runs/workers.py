"""Workers.

Local ones are threads, since all heavy code runs without the GIL and they then share
one copy of the data.

Independent tasks go to a `task_pool`, whose workers are those threads or those of a
Dask cluster.
"""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from distributed import Client

    from catneuro.runs.cluster import ClusterPool

Result = TypeVar("Result")
Scheduler: TypeAlias = "str | Client | None"

_POLL_S = 0.2

current_cluster: "ContextVar[ClusterPool | None]" = ContextVar(
    "current_cluster", default=None
)
unwanted: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)
"""Inside a task of a pool: whether its result is no longer waited for."""


def worker_count(requested: int | None) -> int:
    """The number asked for, or else every core that this process may use."""
    if requested is not None:
        return requested
    return (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1
    )


def address_of(scheduler: Any) -> Any:
    """A Dask client's address, or None if it is closed.

    Anything else is returned as it is.
    """
    return (
        getattr(scheduler.scheduler, "address", None)
        if hasattr(scheduler, "scheduler")
        else scheduler
    )


@contextmanager
def worker_pool(
    requested: int | None, initializer: Callable[[], object] | None = None
) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queued work when the block is left early, as it is on
    Ctrl-C.
    """
    pool = ThreadPoolExecutor(worker_count(requested), "catneuro", initializer)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class Stop(threading.Event):
    """Made inside a task of a pool, it also counts as set once that pool is left.

    A long task must look at one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._unwanted = unwanted.get()

    def is_set(self) -> bool:
        return super().is_set() or self._unwanted()


class TaskPool:
    """Calls `function(*task)` for each task, starting them in their order.

    A task's exception is raised here.

    Bind large data to the function, with `functools.partial`: on a cluster it then
    travels once to each worker. `waiting` is called several times a second, and may
    raise. A task whose Dask worker dies is begun again.
    """

    def _submit(
        self, function: Callable[..., Result], task: tuple[Any, ...]
    ) -> Future[Result]:
        raise NotImplementedError

    def _watch(self) -> None:
        """Raise if nothing more can finish."""

    def _drop(self, futures: Iterable[Future[Any]]) -> None:
        """Give up tasks before the pool itself is left."""

    def finished(
        self,
        function: Callable[..., Result],
        tasks: Iterable[tuple[Any, ...]],
        waiting: Callable[[], object] = lambda: None,
    ) -> Iterator[tuple[int, Result]]:
        """Each task's place and result, as soon as it is finished."""
        done: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
        places = {
            self._submit(function, task): place for place, task in enumerate(tasks)
        }
        for future in places:
            future.add_done_callback(done.put)
        try:
            while places:
                try:
                    future = done.get(timeout=_POLL_S)
                except queue.Empty:
                    self._watch()
                else:
                    yield places.pop(future), future.result()
                if places:
                    waiting()
        finally:
            self._drop(places)

    def in_order(
        self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        early = {}
        due = 0
        for place, result in self.finished(function, tasks):
            early[place] = result
            while due in early:
                yield early.pop(due)
                due += 1


class _LocalPool(TaskPool):
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def _submit(
        self, function: Callable[..., Result], task: tuple[Any, ...]
    ) -> Future[Result]:
        return self._executor.submit(function, *task)


@contextmanager
def on_cluster(scheduler: Scheduler) -> Iterator[None]:
    """Jobs begun or resumed in this block use the workers of that Dask scheduler, if
    one is given.

    It is no setting of a run, since it changes no result and may be gone when the run
    is resumed.
    """
    with ExitStack() as stack:
        if scheduler is not None:
            from catneuro.runs.cluster import cluster_pool

            stack.callback(
                current_cluster.reset,
                current_cluster.set(stack.enter_context(cluster_pool(scheduler))),
            )
        yield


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
