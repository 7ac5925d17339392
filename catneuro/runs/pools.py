"""What a pool of tasks is, whether its workers are threads or those of a cluster."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")
Scheduler: TypeAlias = "str | Client | None"

_POLL_S = 0.2

unwanted: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)
"""Inside a task of a pool, tells whether its result is no longer waited for."""


def address_of(scheduler: Any) -> Any:
    """A Dask client's address, or None if it is closed.

    Anything that is not a client is returned as it is.
    """
    if hasattr(scheduler, "scheduler"):
        return getattr(scheduler.scheduler, "address", None)
    return scheduler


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
