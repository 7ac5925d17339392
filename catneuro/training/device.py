"""All that differs on a GPU: threads' turns, streams, and replay from a CUDA graph."""

import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from catneuro.data.rows import Rows
from catneuro.training.step import DeviceFullError

Result = TypeVar("Result")

_SIDE_STREAMS = 8
_WARM_UP_STEPS = 2
_OUT_OF_MEMORY = (
    "out of memory",
    "_STATUS_ALLOC_FAILED",
    "_ALLOCATION_FAILED",
    "CUBLAS_STATUS_NOT_INITIALIZED",  # it found no room for its workspace
)

_turn = threading.RLock()
_copies: dict[tuple[int, str], Tensor] = {}


def _is_gpu(device: str) -> bool:
    return device.startswith("cuda")


def _is_graphed(device: str) -> bool:
    """Streams rely on atomic additions, which PyTorch's deterministic mode replaces."""
    return _is_gpu(device) and not torch.are_deterministic_algorithms_enabled()


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Only PyTorch's own allocator has a class for it. CUDA's libraries have words."""
    says_so = any(words in str(error) for words in _OUT_OF_MEMORY)
    return says_so or isinstance(error, torch.OutOfMemoryError)


@functools.cache
def fault_of(device: str) -> str | None:
    """Why a GPU that PyTorch lists cannot be used, or None if a tiny product runs.

    This also starts CUDA and cuBLAS, so that no training is timed with that.
    """
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # the latter without CUDA's code
        return str(error).strip().partition("\n")[0]
    return None


@contextmanager
def using(device: str) -> Iterator[None]:
    """Around all work on a device.

    Threads take turns at a GPU, since one's waiting would spoil another's capture.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        if _is_gpu(device):
            stack.enter_context(_turn)
            stack.enter_context(torch.cuda.device(device))
        try:
            yield
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            raise DeviceFullError(
                f"{device} has too little free memory for the data and one network. Use"
                " --device cpu."
            ) from error


def resident(data: Rows, device: str) -> list[Tensor]:
    """The data's arrays on the device.

    Each goes there once, and stays for as long as the array lives.
    """

    def copy(array: np.ndarray) -> Tensor:
        key = (id(array), device)
        if key not in _copies:
            _copies[key] = torch.tensor(array, device=device)
            weakref.finalize(array, _copies.pop, key, None)
        return _copies[key]

    return [copy(array) for array in data]


@functools.cache
def _streams(index: int) -> list[torch.cuda.Stream]:
    """A GPU's streams, of which the first is for capture.

    They are always the same, since cuBLAS keeps a workspace for each that it sees.
    """
    return [torch.cuda.Stream(index) for _ in range(1 + _SIDE_STREAMS)]


def _forked(
    jobs: Sequence[Callable[[], Result]], streams: Sequence[torch.cuda.Stream]
) -> list[Result]:
    """Run the jobs on those streams, which branch from the current one.

    They rejoin it even after an error, or a capture could not end.
    """
    current = torch.cuda.current_stream()
    streams = streams[: len(jobs)]
    results = []
    for stream in streams:
        stream.wait_stream(current)
    try:
        for job, stream in zip(jobs, itertools.cycle(streams)):
            with torch.cuda.stream(stream):
                results.append(job())
    finally:
        for stream in streams:
            current.wait_stream(stream)
    return results


def side_by_side(jobs: Sequence[Callable[[], Result]], device: str) -> list[Result]:
    """Run jobs that do not depend on each other, on a GPU at the same time.

    A tensor that one returns must be kept until its last reader is joined.

    Even a single job leaves the capturing stream, whose cuBLAS workspace is freed along
    with any graph of that stream.
    """
    if not _is_graphed(device):
        return [job() for job in jobs]
    return _forked(jobs, _streams(torch.cuda.current_device())[1:])


class Replay:
    """Calls a step again and again. On a GPU it is captured once, and then replayed.

    The step must always do the same to the same tensors, draw no random numbers, and
    never wait for the device. The first calls run as they are, and are the warm-up that
    a capture needs.

    Args:
        device: Where the step works.
    """

    def __init__(self, device: str) -> None:
        self._captures = _is_graphed(device)
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Callable[[], None]) -> None:
        self._calls += 1
        if not self._captures:
            step()
        elif self._calls <= _WARM_UP_STEPS:
            _forked([step], _streams(torch.cuda.current_device()))
        else:
            if self._graph is None:
                self._graph = self._capture(step)
            self._graph.replay()

    def _capture(self, step: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        stream = _streams(torch.cuda.current_device())[0]
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            step()  # recorded, not run
        return graph

    def __del__(self) -> None:
        if self._graph is not None:
            with _turn:  # not during another thread's capture
                self._graph = None


def finish(device: str) -> None:
    """Wait until the device has done its work."""
    if _is_gpu(device):
        torch.cuda.current_stream().synchronize()
