"""Training a population at once, on the CPU, and on a GPU if there is one."""

import contextlib
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from catneuro.data.rows import Loss, Split
from catneuro.genome.perceptron import mlp
from catneuro.network.module import NetworkModule
from catneuro.training.candidates import CandidateTrainer
from catneuro.training.evaluator import Evaluator
from catneuro.training.group import step as group_step
from catneuro.training.group.member import grouped
from catneuro.training.group.step import Group
from catneuro.training.problem import Problem
from catneuro.training.pruning import Pruning, prune
from catneuro.training.settings import TrainingSettings
from catneuro.training.step import DeviceFullError
from catneuro.training.torch_losses import loss_of
from catneuro.training.trainer import Engine, GroupTrainer, Trainer, TrainingPlan
from tests.catneuro.training.groups import (
    ALL,
    DATA,
    INPUTS,
    LOWERING,
    OUTPUTS,
    batches_for,
    everywhere,
    networks_of,
    population,
    started,
    train,
)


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


@everywhere
def test_a_group_prunes_on_its_device_as_each_member_would_alone(device):
    networks = [mlp(INPUTS, [width], OUTPUTS) for width in (24, 9, 40, 16)]
    networks[1:] = [each.thinned(0.3) for each in networks[1:]]
    steps = started(networks, device)
    group = train(steps)
    alone = [Engine().step(each.network, each.weights(), "squared") for each in steps]
    for step, kernel in zip(steps, alone, strict=True):
        kernel.set_connections(*step.connections())
    unpruned = {1, 2, 3}
    for progress in (0.05, 0.1, 0.3, 0.3, 0.7, 0.8):
        due = {at: min(progress * at, 1) for at in unpruned}
        done = {at for at in unpruned if prune(alone[at], due[at], 10)}
        prunings = {at: Pruning.at(networks[at], due[at], 10) for at in unpruned}
        assert set(group.prune(prunings)) == done
        unpruned -= done
        for step, kernel in zip(steps, alone, strict=True):
            pairs = zip(step.connections(), kernel.connections(), strict=True)
            for actual, expected in pairs:
                np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert not unpruned


@pytest.mark.parametrize(("group_s", "groups"), [(0.1, 4), (10, 1)])
def test_a_rival_is_tried_once_and_kept_if_it_is_faster(monkeypatch, group_s, groups):
    seconds = []
    train_requests = CandidateTrainer._train

    def timed(self, engine, requests, deadline):
        seconds.append(group_s if engine.together > 1 else 1.0)
        return train_requests(self, engine, requests, deadline)

    monkeypatch.setattr(CandidateTrainer, "_train", timed)
    monkeypatch.setattr("catneuro_base.clock.now", lambda: sum(seconds))
    task = Problem(DATA, Split(*np.split(ALL, [64, 250])), "divergence", LOWERING)
    chosen = TrainingSettings(epochs=1, racing=False, cache=False)
    engine = Engine(rival=Engine(group_size=9))
    with ThreadPoolExecutor(1) as pool:
        evaluator = Evaluator(task, chosen, engine, pool, seed=0)
        for _ in range(5):
            assert all(each.loss for each in evaluator.evaluate(population(3)[:3]))
    assert seconds.count(group_s) == groups


def test_a_slow_start_does_not_hurry_a_plan_that_has_time(monkeypatch):
    network = mlp(INPUTS, [4], OUTPUTS)
    step = Engine().step(network, started([network])[0].weights(), "divergence")
    rates = []

    def record(data, batches, own_rates, decay):
        rates.extend(own_rates)

    monkeypatch.setattr(step, "train", record)
    monkeypatch.setattr("catneuro_base.clock.now", lambda: 0.05 * bool(rates))
    plan = TrainingPlan(1, 0.1, batch_size=2, seconds=1.0)
    Trainer(step, DATA, ALL, plan, np.random.default_rng(0), threading.Event()).run()
    np.testing.assert_allclose(rates, plan.rates((np.arange(128) + 0.5) / 128))
