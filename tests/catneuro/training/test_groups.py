"""The step that trains a population at once.

All of it but the capture runs here on the CPU, and on a GPU if any.
"""

import contextlib
import functools
import gc
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from catneuro.data.rows import Loss, Rows, Split
from catneuro.genome.lowering import Lowering
from catneuro.genome.perceptron import mlp
from catneuro.network.module import NetworkModule
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activation
from catneuro.ops.norm import Normalise
from catneuro.runs.graph_search import graph_evolution
from catneuro.runs.search_settings import SearchSettings
from catneuro.search.ranking import Score
from catneuro.training.evaluator import Evaluator
from catneuro.training.group import device as devices
from catneuro.training.group import step as group_step
from catneuro.training.group.member import GroupMember, grouped
from catneuro.training.group.step import Group
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.step import DeviceFullError
from catneuro.training.torch_losses import loss_of
from catneuro.training.trainer import Engine, GroupTrainer, Trainer, TrainingPlan

INPUTS = (
    Input("x", (6,)),
    Input("bins", (3,), levels=(9, 1, 4), ordered=True),
    Input("kinds", (2,), levels=(3, 11)),
    Input("s", (20,), entries=3),
)
ROWS = 256
OUTPUTS = 5
BATCH = 16
LOWERING = Lowering(INPUTS, OUTPUTS, 40)
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
    ),
]
everywhere = pytest.mark.parametrize("device", DEVICES)


def made_up_rows():
    rng = np.random.default_rng(0)
    parts = (
        rng.normal(size=(ROWS, 6)),
        rng.random((ROWS, 3)) * [9, 1, 4],
        rng.integers([3, 11], size=(ROWS, 2)),
    )
    odds = np.where(
        rng.random((ROWS, OUTPUTS)) < [0, 0.2, 0.2, 0.2, 0.2],
        np.nan,
        np.exp(2 * parts[0][:, :OUTPUTS]),
    )
    slots = rng.integers(20, size=(ROWS, 3)).astype("i2")
    values = rng.random((ROWS, 3), "f4")
    targets = (odds / np.nansum(odds, 1, keepdims=True)).astype("f4")
    return Rows(
        np.hstack(parts).astype("f4"),
        slots,
        values,
        targets,
        0.5 + rng.random((ROWS, 1), "f4"),
    )


DATA = made_up_rows()
ALL = np.arange(ROWS)


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@functools.cache
def population(seed, dropouts=(0.0,)):
    """Candidates after some generations of drift."""
    space = {
        "widths": (3, 30),
        "activations": get_args(Activation),
        "norm_probability": 0,
    }
    chosen = SearchSettings(
        population=12, brood=1, space=space | {"recipes": {"dropouts": dropouts}}
    )
    evolution = graph_evolution(chosen, LOWERING, seed)
    rng = np.random.default_rng(seed)
    for _ in range(5):
        for each in evolution.ask_generation():
            evolution.tell(each.number, Score((1 + rng.random(), 1)))
    return evolution.ask_generation()


def normalised(network, over):
    *body, output = network.ops
    norm = Normalise("norm", output.sources[-1:], over)
    return replace(
        network,
        ops=(*body, norm, replace(output, sources=(*output.sources[:-1], "norm"))),
    )


def networks_of(seed, dropouts=(0.0,)):
    """With every kind of operation among them."""
    networks = [LOWERING(each.assembly) for each in population(seed, dropouts)]
    return [
        normalised(*pair)
        for pair in zip(networks, ("batch", "layer") * 3, strict=False)
    ] + networks[6:]


def started(networks, device="cpu", loss="divergence"):
    rng = np.random.default_rng(0)
    noisy = (
        {
            name: w + rng.uniform(0, 0.1, w.shape).astype("f4")
            for name, w in initial_weights(each, rng).items()
        }
        for each in networks
    )
    return [
        GroupMember(network, weights, loss, device)
        for network, weights in zip(networks, noisy, strict=True)
    ]


def batches_for(steps, updates):
    return np.random.default_rng(1).integers(ROWS, size=(updates, len(steps), BATCH))


def train(steps, updates=6, rates=0.01):
    group = grouped(steps)
    group.train(
        DATA,
        batches_for(steps, updates),
        np.full((updates, len(steps)), rates),
        [0.1] * len(steps),
    )
    return group


def test_the_populations_of_these_tests_have_every_kind_of_stage():
    kinds = {
        type(each).__name__
        for stages in grouped(started(networks_of(0, (0.2,)))).rounds
        for each in stages
    }
    assert kinds == {
        "Linears",
        "Products",
        "Merges",
        "Dropouts",
        "BatchNorms",
        "LayerNorms",
        "Categories",
        "Bins",
    }


@everywhere
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), loss=st.sampled_from(get_args(Loss)))
def test_each_members_gradients_are_autograds_for_it_alone(device, seed, loss):
    steps = started(networks_of(seed), device, loss)
    references = [NetworkModule(step.network, step.weights()) for step in steps]
    group = train(steps, 5, 0.0)  # on a GPU, the last is a replay
    for member, (reference, picks) in enumerate(
        zip(references, batches_for(steps, 5)[-1], strict=True)
    ):
        rows = DATA.take(picks)
        matrix, targets, sample_weight = map(
            torch.tensor, (rows.matrix(31), rows.targets, rows.sample_weight)
        )
        loss_of(loss, reference(matrix), targets, sample_weight).backward()
        gradients = group.read(group.gradients, member)
        expected = reference.weights(
            of=lambda each: each if each.grad is None else each.grad
        )
        largest = max(each.grad.abs().max().item() for each in reference.parameters())
        for name in reference.network.parameters:
            np.testing.assert_allclose(
                gradients[name],
                expected[name],
                atol=1e-3 * largest,
                err_msg=name,
            )


@everywhere
def test_each_member_ends_where_the_kernel_takes_it_on_its_own_plan(device):
    networks = [mlp(INPUTS, [24], OUTPUTS).thinned(0.3), *networks_of(1)[4:]]
    schedules = ("anneal", "cosine", "constant")
    plans = [
        TrainingPlan(2, 0.001 * (1 + at), 32, 0.2 * (at % 4), schedules[at % 3])
        for at in range(len(networks))
    ]
    steps = started(networks, device)
    stop = threading.Event()
    alone = [
        Engine().step(step.network, step.weights(), "divergence") for step in steps
    ]
    GroupTrainer(
        steps,
        DATA,
        ALL,
        plans,
        list(map(np.random.default_rng, range(len(steps)))),
        stop,
    ).run_all()
    for seed, (step, kernel, plan) in enumerate(zip(steps, alone, plans, strict=True)):
        before = kernel.predict(DATA)
        Trainer(kernel, DATA, ALL, plan, np.random.default_rng(seed), stop).run()
        moved = np.abs(kernel.predict(DATA) - before).mean()
        assert np.abs(step.predict(DATA) - kernel.predict(DATA)).mean() < 0.01 * moved


@everywhere
def test_a_member_that_diverges_harms_no_other(device):
    sound, mixed = (started(networks_of(0, (0.0, 0.2)), device) for _ in range(2))
    train(sound)
    train(mixed, rates=np.resize([1e38, 0.01], len(mixed)))
    assert not any(np.isfinite(step.loss(DATA, ALL)) for step in mixed[::2])
    for expected, actual in zip(sound[1::2], mixed[1::2], strict=True):
        assert actual.loss(DATA, ALL) == pytest.approx(
            expected.loss(DATA, ALL), rel=0 if device == "cpu" else 0.02
        )


def test_the_stages_of_a_round_may_run_in_any_order(monkeypatch):
    usual = train(started(networks_of(0)), 1)
    monkeypatch.setattr(
        group_step,
        "side_by_side",
        lambda jobs, device: [job() for job in jobs[::-1]][::-1],
    )
    assert max(map(len, usual.rounds)) > 1
    torch.testing.assert_close(
        train(started(networks_of(0)), 1).gradients, usual.gradients
    )


@everywhere
def test_dropout_drops_its_share_afresh_in_every_update(device):
    steps = started(networks_of(2, (0.25,)), device)
    masks = []
    group = train(steps, 3)
    pairs = zip(steps, group.layout.rows, strict=True)
    ops = [
        (rows, op)
        for step, rows in pairs
        for op in step.network.ops
        if op.kind == "dropout"
    ]
    before, after = np.hstack(
        [[rows[op.sources[0]], rows[op.name]] for rows, op in ops]
    )
    for _ in range(2):
        group.train(
            DATA, batches_for(steps, 1), np.zeros((1, len(steps))), [0] * len(steps)
        )
        masks.append(
            (group._buffers.values[after] / group._buffers.values[before])
            .cpu()
            .numpy()
            .round(3)
        )
    first, second = np.array(masks)[:, np.isfinite(masks).all(0)]
    assert set(first) == {0, np.float32(1.333)}
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (first != second).mean() == pytest.approx(0.375, abs=0.03)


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


def test_a_step_never_waits_for_the_device_and_its_kernels_do_not_grow_with_the_population():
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
        graph = types.SimpleNamespace(generators=[], tape=(tape := []))
        graph.register_generator_state = graph.generators.append

        def replay():
            self.replays += 1
            for function, args, kwargs, first in tape:
                assert kwargs.get("generator") is None or graph.generators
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
        noise = self._group._noise.get_state()
        with self.stream(stream), Recorder() as recorder:
            try:
                yield
            finally:
                assert all(each.work <= stream.seen for each in devices._streams(0)), (
                    "a stream did not rejoin"
                )
        graph.tape.extend(recorder.calls)
        self._group._noise.set_state(noise)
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


def evaluated(engine, **changes):
    task = Problem(DATA, Split(*np.split(ALL, [160, 250])), "divergence", LOWERING)
    chosen = TrainingSettings(
        **{"batch_size": 32, "epochs": 3, "racing_epochs": 1} | changes
    )
    field = population(3)[:8]
    children = [
        replace(each, number=1000 + each.number, donor=field[0].number)
        for each in population(4)[:3]
    ]
    with ThreadPoolExecutor(1) as pool:
        evaluator = Evaluator(task, chosen, engine, pool, seed=0)
        outcomes = evaluator.evaluate(field) + evaluator.evaluate(children)
    assert all(
        type(array) is np.ndarray
        for weights in evaluator.weights.values()
        for array in weights.values()
    )
    return [
        (each.rows_trained, pytest.approx(each.loss, rel=0.02)) for each in outcomes
    ]


@everywhere
@pytest.mark.parametrize(
    "changes", [{}, {"early_stopping": True, "racing": False, "epochs": 12}]
)
def test_racing_inheritance_and_early_stopping_come_out_as_one_at_a_time(
    device, changes
):
    expected = evaluated(Engine(), **changes)
    assert len({rows for rows, _ in expected}) > 1
    assert [
        (rows, loss.expected)
        for rows, loss in evaluated(Engine(device, group_size=9), **changes)
    ] == expected


@pytest.mark.parametrize("room", [3, 0])
def test_running_out_of_memory_shrinks_the_group_and_goes_on(monkeypatch, room):
    step = Group.step
    sizes = []

    def cramped(self):
        sizes.append(len(self.layout.networks))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError
        step(self)

    monkeypatch.setattr(Group, "step", cramped)
    monkeypatch.setattr(gc, "collect", lambda: None)
    with (
        contextlib.nullcontext()
        if room
        else pytest.raises(DeviceFullError, match="too little free memory")
    ):
        outcomes = evaluated(Engine(group_size=9))
        assert [(rows, loss.expected) for rows, loss in outcomes] == evaluated(Engine())
    assert sizes[:3] == [8, 4, 2]
    assert max(sizes[3:]) == (2 if room else 1)
