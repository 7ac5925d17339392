import pickle
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from catneuro.data.rows import Rows, Split
from catneuro.genome.graph import Recipe, Schedule, Slot, minimal
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.perceptron import mlp
from catneuro.network.values import Input
from catneuro.network.weights import inherit, initial_weights
from catneuro.ops.dense import Dense
from catneuro.search.evolution import Candidate
from catneuro.training import trainer
from catneuro.training.candidates import CandidateTrainer, TrainingRequest
from catneuro.training.evaluator import DIVERGED, OUT_OF_TIME, TOO_LARGE, Evaluator
from catneuro.training.problem import Problem
from catneuro.training.settings import TrainingSettings
from catneuro.training.trainer import Engine, Trainer, TrainingPlan

X = np.random.default_rng(0).normal(size=(900, 3)).astype("f4")
DATA = Rows.of(X, X[:, :1] * X[:, 1:2])
INPUTS = (Input("x", (3,)),)
TASK = Problem(
    DATA,
    Split(*np.split(np.arange(900), [640, 800])),
    "squared",
    Lowering(INPUTS, 1, 64),
)


def candidate(number, width=16, rate=0.02, donor=None, recipe=None):
    blueprint = replace(minimal(1, Slot(0))[0], learning_rate=rate, recipe=recipe)
    return Candidate(
        number, Assembly(blueprint, {0: minimal(1, Dense(width))[0]}), donor, "test"
    )


@pytest.fixture
def make():
    pools = []

    def evaluator(task=TASK, workers=1, **changes):
        pools.append(ThreadPoolExecutor(workers))
        settings = TrainingSettings(
            **{"batch_size": 32, "epochs": 6, "racing_epochs": 2} | changes
        )
        return Evaluator(task, settings, Engine(), pools[-1], seed=0)

    yield evaluator
    for pool in pools:
        pool.shutdown()


def test_a_race_gives_only_its_leaders_all_the_epochs(make):
    field = [candidate(0, rate=1e-5), candidate(1), candidate(2, rate=1e-4)]
    assert [each.rows_trained for each in make().evaluate(field)] == [1280, 3840, 1280]
    assert [each.rows_trained for each in make(racing=False).evaluate(field)] == [
        3840
    ] * 3


@pytest.mark.parametrize("inheritance", [True, False])
def test_a_child_starts_from_its_donor_only_with_inheritance(make, inheritance):
    evaluator = make(inheritance=inheritance)
    (parent,) = evaluator.evaluate([candidate(0)])
    (child,) = evaluator.evaluate([candidate(1, width=17, rate=1e-6, donor=0)])
    assert (child.loss < 1.5 * parent.loss) == inheritance


@pytest.mark.parametrize("cache", [True, False])
def test_identical_assemblies_are_trained_once_only_with_the_cache(make, cache):
    evaluator = make(cache=cache)
    outcomes = evaluator.evaluate([candidate(0), candidate(1)]) + evaluator.evaluate(
        [candidate(2)]
    )
    assert [each.number for each in outcomes] == ([0, 0, 0] if cache else [0, 1, 2])


def test_the_recipe_is_part_of_a_candidate_and_of_its_training(make):
    recipes = [
        Recipe(),
        Recipe(weight_decay=30.0),
        Recipe(schedule="cosine"),
        Recipe(dropout=0.5),
    ]
    outcomes = make(racing=False).evaluate(
        [candidate(number, recipe=each) for number, each in enumerate(recipes)]
    )
    assert [each.number for each in outcomes] == [0, 1, 2, 3]
    assert outcomes[1].loss > 3 * outcomes[0].loss


def test_workers_change_nothing(make):
    field = [
        candidate(number, width=8 + number, recipe=Recipe(dropout=0.1))
        for number in range(7)
    ]
    assert make(workers=1).evaluate(field) == make(workers=3).evaluate(field)


def test_a_trainer_travels_with_only_the_rows_that_it_uses_and_teaches_the_same():
    trainer = CandidateTrainer(
        TASK, TrainingSettings(sample_rows=64, validation_rows=20), seed=0
    )
    request = TrainingRequest(
        0, 0, mlp(INPUTS, [8], 1), TrainingPlan(2, 0.02, 16), None, None
    )
    parcel = pickle.dumps(trainer)
    assert len(parcel) < DATA.dense.nbytes / 2
    np.testing.assert_equal(
        pickle.loads(parcel)(Engine(), [request], np.inf),
        trainer(Engine(), [request], np.inf),
    )


def test_divergence_size_and_lateness_are_recorded_failures(make):
    evaluator = make()
    wild, sound = evaluator.evaluate([candidate(0, rate=1e30), candidate(1)])
    assert (wild.failure, wild.loss, sound.failure, list(evaluator.weights)) == (
        DIVERGED,
        None,
        None,
        [1],
    )
    assert (
        evaluator.evaluate([candidate(2, width=9)], deadline=0)[0].failure
        == OUT_OF_TIME
    )
    assert evaluator.evaluate([candidate(3, width=9)])[0].failure is None
    tight = replace(TASK, lowering=Lowering(INPUTS, 1, 64, max_weights=5))
    assert make(tight).evaluate([candidate(0)])[0].failure == TOO_LARGE


def training(plan, rows=640, stop=None):
    network = mlp(INPUTS, [16], 1)
    rng = np.random.default_rng(0)
    step = Engine().step(network, initial_weights(network, rng), "squared")
    return step, Trainer(
        step, DATA, np.arange(rows), plan, rng, stop or threading.Event()
    )


@pytest.mark.parametrize("rows", [2, 31, 32, 33])
def test_any_number_of_rows_around_a_batch_is_learned(rows):
    step, run = training(TrainingPlan(200, 0.02, 32), rows)
    run.run()
    assert step.loss(DATA, np.arange(rows)) < 0.05


@pytest.mark.parametrize(
    "schedule", [each for each in get_args(Schedule) if each != "constant"]
)
def test_schedules_warm_up_and_end_at_zero(schedule):
    rates = TrainingPlan(1, 0.1, schedule=schedule).rates(np.linspace(0, 1, 101))
    assert rates[0] == rates[-1] == 0
    assert 0.09 < rates.max() <= 0.1
    assert (np.diff(rates[rates.argmax() :]) <= 0).all()


def test_a_plan_with_seconds_hurries_to_end_in_time(monkeypatch):
    step, _ = training(TrainingPlan(1, 0.02))
    clock = [0.0]
    train = step.train

    def slow(data, batches, *rest):
        clock[0] += 0.01 * len(batches)
        train(data, batches, *rest)

    monkeypatch.setattr(step, "train", slow)
    monkeypatch.setattr(trainer.clock, "now", lambda: clock[0])
    Trainer(
        step,
        DATA,
        np.arange(640),
        TrainingPlan(10_000, 0.02, 32, seconds=5),
        np.random.default_rng(0),
        threading.Event(),
    ).run()
    assert 5 <= clock[0] < 5.3
    assert step.loss(DATA, TASK.split.test) < 0.1


def test_early_stopping_ends_a_plan_and_a_stop_cancels_it():
    _, run = training(TrainingPlan(500, 0.05, 32, schedule="constant"))
    run.run(TASK.split.validation)
    assert run.rows_trained < 50 * 640
    (stop := threading.Event()).set()
    with pytest.raises(CancelledError):
        training(TrainingPlan(1, 0.05), stop=stop)[1].run()


def test_inheritance_copies_what_overlaps():
    donor, fresh = (
        initial_weights(mlp(INPUTS, [width], 1), np.random.default_rng(width))
        for width in (4, 6)
    )
    child = inherit(mlp(INPUTS, [6], 1), fresh, donor)
    assert np.array_equal(
        child["h0/x"], np.hstack([donor["h0/x"], fresh["h0/x"][:, 4:]])
    )
    np.testing.assert_allclose(
        child["output/h0.a"],
        np.vstack([donor["output/h0.a"], fresh["output/h0.a"][4:] / 10]),
    )
