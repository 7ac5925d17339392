"""The workers of a Dask scheduler as a pool of tasks.

All that is ours crosses the scheduler as opaque bytes, so the scheduler needs no
CATNeuro, and a worker's is checked before anything of ours is unpickled. The pool has a
connection of its own. When that closes, for whatever reason, the scheduler cancels its
tasks and its data is dropped everywhere.
"""

import asyncio
import functools
import hashlib
import itertools
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from catneuro.runs.errors import RunError
from catneuro.runs.pools import (
    Result,
    Scheduler,
    Stop,
    TaskPool,
    address_of,
    unwanted,
)
from catneuro.runs.progress import console
from catneuro_base import clock

try:
    import cloudpickle
    import dask
    import distributed
except ModuleNotFoundError as error:
    raise RunError(
        'A scheduler needs Dask. In the folder of CATNeuro, run: pip install ".[dask]"'
    ) from error

_CONNECT_S = 10
_WORKERLESS = "catneuro.no-workers-timeout", "60s"  # a key of Dask's own configuration
_COUNT_EVERY_S = 1.0
_MOST_BYTES = 4 * 10**9  # a string of bytes in MessagePack
_LOST = "The connection to the Dask scheduler at {} was lost."

_unpacking = threading.Lock()


class ClusterError(RunError, ConnectionError):
    """Like a full disk, it is no fault of the run's, which can be resumed."""


@functools.cache
def code_version() -> str:
    """A digest of the source.

    Two checkouts of one release number can give different results.
    """
    root = Path(__file__).parents[2]
    packages = ("catneuro", "catneuro_base", "fightingice_bridge", "policy")
    files = [file for name in packages for file in (root / name).rglob("*.py")]
    sources = sorted(file.read_text("utf-8") for file in files)
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:12]


def serve(name: str, task: bytes) -> bytes:
    """On a worker: call the function that was shared under that name."""
    worker: Any = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    token = unwanted.set(
        lambda: state.state == "cancelled" or worker.status.name.startswith("clos")
    )
    stop = Stop()
    try:
        # still on its way
        while (shared := worker.plugins.get(name)) is None and not stop.is_set():
            time.sleep(0.01)
        if stop.is_set():
            raise CancelledError
        with _unpacking:
            if isinstance(shared.content, bytes):
                _, shared.content = pickle.loads(shared.content)
        return cloudpickle.dumps(shared.content(*pickle.loads(task)))
    except CancelledError:
        if stop.is_set():
            # for another worker, if anyone still wants the result
            raise distributed.Reschedule from None
        raise
    finally:
        unwanted.reset(token)


def _entry_point(version: str) -> Callable[[str, bytes], bytes | str]:
    """A closure is pickled with its code, so it runs even where CATNeuro is absent.

    Text is a refusal.
    """

    def entry_point(name: str, task: bytes) -> bytes | str:
        # a global module would double the cost of pickling this
        from distributed import get_worker

        who = f"The Dask worker at {get_worker().address}"
        try:
            from catneuro.runs.cluster import code_version, serve
        except ImportError as error:
            return f"{who} cannot import this version of CATNeuro ({error})."
        if code_version() != version:
            return (
                f"{who} has another version of CATNeuro: its code is {code_version()},"
                f" and ours is {version}."
            )
        return serve(name, task)

    return entry_point


def _sharing_plugin(
    name: str, content: bytes, owner: str
) -> distributed.SchedulerPlugin:
    """Has the scheduler give `content` to each worker, now or when it joins.

    That lasts as long as its owner is connected. The owner waits for none of it, so a
    worker that hangs or dies meanwhile holds nothing up.
    """

    class SharedData(distributed.WorkerPlugin):
        def __init__(self, content: bytes) -> None:
            self.content = content

    class Sharer(distributed.SchedulerPlugin):
        def __init__(self, shared: bytes) -> None:
            self.shared = shared

        async def start(self, scheduler: Any) -> None:
            sending = scheduler.register_worker_plugin(
                None, self.shared, name, idempotent=False
            )
            self.sending = asyncio.create_task(sending)

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == owner:
                scheduler.remove_plugin(name)
                self.dropping = asyncio.create_task(
                    scheduler.unregister_worker_plugin(None, name)
                )

    if len(content) > _MOST_BYTES:
        raise RunError(
            f"The workers would need {len(content) / 1e9:.1f} GB of data, but Dask"
            " carries at most 4 GB."
        )
    return Sharer(cloudpickle.dumps(SharedData(content)))


class ClusterPool(TaskPool):
    def __init__(self, client: Any) -> None:
        self._client = client
        self.address = client.scheduler.address
        self._entry_point = _entry_point(code_version())
        self._ranks = itertools.count()
        self._names: dict[Callable[..., Any], str] = {}
        self._patience_s = dask.utils.parse_timedelta(dask.config.get(*_WORKERLESS))
        self._counted = 0.0
        self._empty_since: float | None = None
        self._companions: list[object] = []

    def send_along(self, thing: object) -> None:
        """Have each worker unpickle it before any function that is sent from now on."""
        self._companions.append(thing)

    @property
    def size(self) -> int:
        """How many tasks can run at once, just now."""
        try:
            return sum(self._client.nthreads(callback_timeout=6 * _CONNECT_S).values())
        # a client that has closed has no scheduler to ask
        except (OSError, AttributeError) as error:
            raise ClusterError(_LOST.format(self.address)) from error

    def _submit(
        self, function: Callable[..., Result], task: tuple[Any, ...]
    ) -> Future[Result]:
        client = self._client
        rank = next(self._ranks)
        if client.status != "running":
            raise ClusterError(_LOST.format(self.address))
        if function not in self._names:
            name = f"catneuro-{uuid.uuid4().hex}"
            content = cloudpickle.dumps((self._companions, function))
            client.register_plugin(_sharing_plugin(name, content, client.id), name)
            self._names[function] = name
        name = self._names[function]
        self._empty_since = None
        future = client.submit(
            self._entry_point,
            name,
            cloudpickle.dumps(task),
            key=(name, rank),
            priority=-rank,
        )
        return asyncio.run_coroutine_threadsafe(
            self._result(future), client.loop.asyncio_loop
        )

    async def _result(self, future: distributed.Future) -> Any:
        try:
            answer = await future
        except distributed.KilledWorker as error:
            raise ClusterError(
                "One task has been on several Dask workers as they died. They may lack"
                " memory."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError(_LOST.format(self.address)) from error
        finally:
            future.release()
        if isinstance(answer, str):
            raise ClusterError(
                f"{answer} Install the same on every machine, and start the workers"
                " again."
            )
        return pickle.loads(answer)

    def _drop(self, futures: Iterable[Future[Any]]) -> None:
        for future in futures:
            future.cancel()

    def _watch(self) -> None:
        if (now := clock.now()) - self._counted < _COUNT_EVERY_S:
            return
        self._counted = now
        if self.size:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            console.print(
                f"The Dask scheduler has no workers. Waiting up to {self._patience_s:g}"
                " s for one."
            )
        elif now - self._empty_since >= self._patience_s:
            raise ClusterError(
                f"The Dask scheduler at {self.address} has had no workers for"
                f" {self._patience_s:g} s."
            )


def _connect(scheduler: Scheduler) -> distributed.Client:
    """Connect, always to an address.

    Without one, Dask would start a cluster, with a dashboard on every interface.
    """
    if isinstance(scheduler, distributed.Client):
        if scheduler.status != "running":
            raise RunError("The Dask client that was given is closed.")
        address = address_of(scheduler)
        security = scheduler.security
    elif isinstance(scheduler, str):
        address = scheduler
        security = None
    else:
        raise RunError(
            f"A scheduler is an address or a Dask Client, not {scheduler!r}."
        )
    try:
        if not all(distributed.comm.get_address_host_port(address, strict=False)):
            raise ValueError("it lacks a host or a port")
    except NotImplementedError:  # a cluster inside this process has neither
        pass
    except ValueError as error:
        raise RunError(
            f"{address!r} is no scheduler's address, such as tcp://10.0.0.5:8786:"
            f" {error}."
        ) from error
    try:
        return distributed.Client(
            address,
            timeout=_CONNECT_S,
            set_as_default=False,
            security=security,
            name="catneuro",
        )
    except OSError as error:
        raise RunError(
            f"No Dask scheduler answers at {address}: {error.__cause__ or error}"
        ) from error


@contextmanager
def cluster_pool(scheduler: Scheduler) -> Iterator[ClusterPool]:
    client = _connect(scheduler)
    try:
        yield ClusterPool(client)
    finally:
        with suppress(TimeoutError):
            client.close(timeout=1)
