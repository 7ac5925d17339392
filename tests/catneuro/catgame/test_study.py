import itertools

import numpy as np
import pandas as pd
import pytest

from catneuro.catgame import CATGameError, Optimizer, Published, landscapes
from catneuro.catgame.study import Plan, gather, run_world
from catneuro.catgame.trial import Trial
from catneuro.culture import DISTRIBUTIONS, CultureError


def records(plan):
    return gather(
        plan, [run_world(plan, plan.a_values[0], run) for run in range(plan.runs)]
    )["landscapes"]


def test_a_few_runs_show_the_published_segregation_and_order_of_speed():
    names = ("stag-hunt", "prisoners-dilemma", "weighted-majority")
    plan = Plan(names, a_values=(3.9,), runs=5, seed=11)
    means = records(plan).groupby("distribution").mean().loc[list(names)]
    assert means.segregation.tolist() == pytest.approx([0.728, 0.741, 0.638], abs=0.02)
    assert means.generations_to_solution.is_monotonic_increasing
    assert means.generations_to_solution["stag-hunt"] == pytest.approx(100, rel=0.3)


@pytest.mark.parametrize("game", DISTRIBUTIONS)
def test_the_compiled_loop_counts_and_finds_what_ask_and_tell_does(game):
    landscape = next(landscapes(3.9, np.random.default_rng(0)))
    outcome = Trial(game, Published(), (), 5, np.random.default_rng(1)).run(
        landscape, 30, lambda _: None
    )
    optimizer = Optimizer(
        [(-1, 1)] * 2, distribution=game, settings=Published(), seed=1
    )
    asked = []
    while optimizer.nfev < outcome.evaluations:
        asked.append(landscape.heights(optimizer.ask()))
        optimizer.tell(-asked[-1])
    assert optimizer.nfev == outcome.evaluations > 30 * 36
    assert landscape.peak - outcome.shortfall in np.concatenate(asked)
    assert landscape.peak + optimizer.fun == pytest.approx(outcome.shortfall, abs=0.01)


def test_a_result_does_not_depend_on_what_else_is_in_the_plan():
    alone, among = (
        records(Plan(names, a_values=(3.6,), runs=2, landscapes=3, generations=60))
        for names in (("auction",), ("random", "auction"))
    )
    pd.testing.assert_frame_equal(
        alone, among.query("distribution == 'auction'").reset_index(drop=True)
    )
    assert alone.groupby("run").shortfall.sum().nunique() == 2


def test_a_miss_counts_as_everything_that_was_spent():
    table = records(
        Plan(("random",), a_values=(3.9,), runs=1, landscapes=30, generations=100)
    )
    missed = table[~table.solved]
    solved = table[table.solved]
    assert len(missed) and len(solved)
    assert (missed.generations_to_solution == 100).all()
    assert (missed.evaluations_to_solution == missed.evaluations).all()
    assert (solved.evaluations_to_solution >= 36 * solved.generations_to_solution).all()
    assert solved.shortfall.max() < 0.02 and missed.shortfall.min() > 0.01


def test_a_long_landscape_gives_signs_of_life():
    pulses = []
    trial = Trial("stag-hunt", Published(), (), 53, np.random.default_rng(0))
    trial.run(
        next(itertools.islice(landscapes(1.0, np.random.default_rng(0)), 1)),
        20_000,
        pulses.append,
    )
    assert sum(pulses) == 20_000
    assert max(pulses) < 10_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_every": 50}, "lock to the games' cycles.*Try 53"),
        ({"generations": 20}, "would miss the sample"),
        ({"a_values": (4.5,)}, "at most 4"),
        ({"a_values": (np.nan,)}, "at most 4"),
        ({"runs": 0}, "runs must be at least 1"),
        ({"distributions": ("stag",)}, "no distribution 'stag'"),
        ({"sources": ("math:pi",)}, "lacks influence"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_at_once(options, message):
    with pytest.raises((CATGameError, CultureError), match=message):
        Plan(**options)
