"""The device, the threads and the cluster that a job trains on."""

import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from catneuro.runs.config import RunConfig
from catneuro.runs.errors import RunError
from catneuro.runs.workers import Stop, current_cluster, worker_pool
from catneuro.training.trainer import Cluster, Engine

if TYPE_CHECKING:
    from catneuro.runs.cluster import ClusterPool


def resolve_device(name: str) -> str:
    """The device on this machine, on which a tiny kernel has run.

    For `auto` that is a GPU that works, or else the CPU. With a cluster, it is enough
    that the workers have the one that is named.
    """
    if name == "cpu":
        return name
    import torch  # only a GPU needs it this early

    from catneuro.training.device import fault_of

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [f"cuda:{index}" for index in range(count)]
    gpu = "cuda" if name == "auto" else name
    is_listed = gpu in gpus or (gpu == "cuda" and count > 0)
    if is_listed and fault_of(gpu) is None:
        return gpu
    if name == "auto" or (current_cluster.get() and re.fullmatch(r"cuda(:\d+)?", name)):
        return "cpu"
    if is_listed:
        raise RunError(
            f"PyTorch finds {name} but cannot compute on it: {fault_of(gpu)}\nInstall a"
            " build of PyTorch that suits this GPU and its driver, or use --device cpu."
        )
    raise RunError(
        f"PyTorch finds no device {name!r} here. Choose from:"
        f" {', '.join(['cpu', 'auto', *gpus])}."
    )


@contextmanager
def engine_on(
    name: str, fused: bool, cluster: Cluster | None = None
) -> Iterator[Engine]:
    """Under `auto` the cores do the work, with a GPU as their rival."""
    device = resolve_device(name)
    with ExitStack() as stack:
        # The workers already fill the cores. Whatever the kernel cannot train, such as
        # a user's layer, has loaded PyTorch by now.
        if not fused or "torch" in sys.modules:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        engine = Engine(device, fused, Stop(), cluster)
        if name == "auto" and device != "cpu":
            engine = replace(engine, device="cpu", rival=engine)
        yield engine


def _on_worker(
    device: str, fused: bool, function: Callable[..., Any], *task: Any
) -> Any:
    with ExitStack() as stack:
        try:
            engine = stack.enter_context(engine_on(resolve_device(device), fused))
        except RunError as error:
            raise RunError(f"On a Dask worker: {error}") from None
        return function(engine, *task)


class _Cluster:
    def __init__(self, pool: "ClusterPool", device: str, fused: bool) -> None:
        self._pool = pool
        self._device = device
        self._bound = functools.cache(
            lambda function: functools.partial(_on_worker, device, fused, function)
        )

    @functools.cached_property
    def _has_gpus(self) -> bool:
        """For `auto`, one worker answers for all."""
        if self._device != "auto":
            return self._device != "cpu"
        return next(self._pool.in_order(resolve_device, [("auto",)])) != "cpu"

    def shares(self, count: int) -> int:
        """A GPU wants many networks at once.

        Cores take one at a time, so that the faster take more.
        """
        return min(count, self._pool.size or count) if self._has_gpus else count

    def finished(
        self,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        waiting: Callable[[], object],
    ) -> Iterator[tuple[int, Any]]:
        return self._pool.finished(self._bound(function), tasks, waiting)


@contextmanager
def engine_and_pool(config: RunConfig) -> Iterator[tuple[Engine, Executor]]:
    """However the block ends, training stops at once and no thread is left."""
    fused = config.training.engine == "auto"
    remote = current_cluster.get()
    if remote and config.search.space.layers:
        from catneuro.runs.layers import SentLayers

        remote.send_along(SentLayers(config.search.space.layers))
    cluster = _Cluster(remote, config.device, fused) if remote else None
    with (
        engine_on(config.device, fused, cluster) as engine,
        worker_pool(config.workers) as pool,
    ):
        try:
            yield engine, pool
        finally:
            engine.stop.set()
