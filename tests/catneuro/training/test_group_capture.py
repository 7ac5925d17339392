"""What a GPU asks of a group's step, checked on the CPU against a pretended CUDA."""

import contextlib
import functools
import gc
import types
import weakref
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from catneuro.data.rows import Rows
from catneuro.training import device as devices
from catneuro.training.group.member import grouped
from catneuro.training.step import DeviceFullError
from tests.catneuro.training.groups import (
    DATA,
    batches_for,
    networks_of,
    started,
    train,
)


class Recorder(TorchDispatchMode):
    """Keeps every call that is not a mere view, with the very tensors that it was
    given.
    """

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view or function is torch.ops.aten.lift_fresh.default:
            self.calls.append((function, args, kwargs or {}, result))
        return result


def recorded(group):
    with devices.using("cpu"), Recorder() as recorder:
        group.step()
    return recorder.calls


def test_a_step_never_waits_for_the_device_and_its_calls_do_not_grow_with_the_group():
    networks = networks_of(0, (0.2,))
    few, many = (recorded(train(started(networks * copies), 1)) for copies in (1, 8))
    waiting = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert not {
        function
        for function, *_ in few
        if waiting & set(function.tags) or "lift_fresh" in str(function)
    }
    assert len(many) < 1.2 * len(few)


class PretendCuda:
    """As much of `torch.cuda` as capture uses, with the rules that its documentation
    gives.

    A capture changes nothing, and a replay repeats its calls on the same memory with
    none of our Python between.
    """

    def __init__(self, group):
        self.current = self.default = self.Stream()
        self.replays = 0
        self._group = group

    class Stream:
        def __init__(self, index=0):
            self.work = set()
            self.seen = set()

        def wait_stream(self, other):
            self.seen |= other.seen

    def current_stream(self):
        return self.current

    def current_device(self):
        return 0

    @contextlib.contextmanager
    def stream(self, stream):
        outer = self.current
        self.current = stream
        assert outer.seen <= stream.seen or outer is self.default, (
            "a stream began work without waiting"
        )
        stream.work.add(work := object())
        stream.seen.add(work)
        try:
            yield
        finally:
            self.current = outer

    def CUDAGraph(self):
        graph = types.SimpleNamespace(tape=(tape := []))

        def replay():
            self.replays += 1
            for function, args, kwargs, first in tape:
                assert torch.Tag.nondeterministic_seeded not in function.tags
                again = function(*args, **kwargs)
                for old, new in zip(
                    *(x if isinstance(x, tuple) else (x,) for x in (first, again)),
                    strict=True,
                ):
                    if old is not None and old.data_ptr() != new.data_ptr():
                        old.data.copy_(new)

        graph.replay = replay
        return graph

    @contextlib.contextmanager
    def graph(self, graph, stream, capture_error_mode):
        assert stream.work, "there was no warm-up on this stream"
        state = [
            (each, each.clone())
            for each in vars(self._group).values()
            if isinstance(each, torch.Tensor)
        ]
        with self.stream(stream), Recorder() as recorder:
            try:
                yield
            finally:
                assert all(each.work <= stream.seen for each in devices._streams(0)), (
                    "a stream did not rejoin"
                )
        graph.tape.extend(recorder.calls)
        for tensor, before in state:
            tensor.copy_(before)


@pytest.fixture
def captured(monkeypatch):
    """Makes a group that takes the GPU's way through the code, on the CPU."""

    def group_of(steps):
        cuda = PretendCuda(group := grouped(steps))
        for name in (
            "Stream",
            "current_stream",
            "current_device",
            "stream",
            "CUDAGraph",
            "graph",
        ):
            monkeypatch.setattr(torch.cuda, name, getattr(cuda, name))
        monkeypatch.setattr(devices, "_is_graphed", lambda device: True)
        monkeypatch.setattr(
            devices, "_streams", functools.cache(devices._streams.__wrapped__)
        )
        return group, cuda

    return group_of


def test_warm_up_capture_and_replay_make_each_update_exactly_once(captured):
    networks = networks_of(0, (0.0, 0.2))
    rates = np.linspace(0.001, 0.02, 6)[:, None] * np.ones(12)
    expected = train(started(networks), rates=rates)
    batches = batches_for(networks, 6)
    group, cuda = captured(started(networks))
    for part in (slice(1), slice(1, 4), slice(4, 6)):
        group.train(DATA, batches[part], rates[part], [0.1] * 12)
    assert cuda.replays == 4
    assert torch.equal(group.weights, expected.weights)


def test_a_capture_that_runs_out_of_memory_ends_in_good_order(captured, monkeypatch):
    group, _ = captured(started(networks_of(0)))
    batches = batches_for(range(12), 2)
    group.train(DATA, batches, np.zeros((2, 12)), [0] * 12)
    monkeypatch.setattr(torch, "bmm", mock.Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(DeviceFullError):
        group.train(DATA, batches, np.zeros((2, 12)), [0] * 12)


@pytest.mark.parametrize(
    ("message", "raised"),
    [
        ("CUDA error: out of memory", DeviceFullError),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", DeviceFullError),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", DeviceFullError),
        ("CUDA error: an illegal memory access was encountered", RuntimeError),
    ],
)
def test_memory_also_runs_out_in_the_words_of_cudas_libraries(message, raised):
    with pytest.raises(raised) as caught, devices.using("cpu"):
        raise RuntimeError(message)
    assert caught.type is raised


def test_memory_is_freed_at_once_and_data_goes_to_the_device_once():
    """A CUDA graph that was left to the garbage collector could be destroyed in the
    midst of another's capture.
    """
    data = Rows(*map(np.copy, DATA))
    steps = started(networks_of(0))
    gc.disable()
    try:
        gone = [
            weakref.ref(train(steps)._replay),
            weakref.ref(devices.resident(data, "cpu")[0]),
        ]
        assert devices.resident(data, "cpu")[0] is gone[1]()
        del data, steps
        assert [each() for each in gone] == [None, None]
    finally:
        gc.enable()
