"""Searches on signals, beside a fixed depthwise-separable network and random search.

    python benchmarks/signals.py FOLDER --sets words:2000 har:2000:60000 --seeds 3

FOLDER holds `NAME.npz` files with x_train, y_train, x_test and y_test. A set is
`NAME:WEIGHTS` or `NAME:WEIGHTS:MULTIPLY_ADDS`. The methods are:

    search    the search as it is
    random    the same, with candidates drawn at random after the first generation
    ds-cnn    the fixed network, for 150 passes or 180,000 rows, without augmentation

With `--equal-recipe`, no method augments and all have the fixed network's rate and
decay. Each winner, and the fixed network, is then trained afresh on that many rows.
"""

import argparse
import math
import statistics
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cpu_clock import cpu_clock

from catneuro.export.signal_model import SignalModel
from catneuro.genome.signal_lowering import STANDARDISED
from catneuro.network.network import Network
from catneuro.network.values import Input, Shape
from catneuro.network.weights import initial_weights
from catneuro.ops.activation import Activate
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import add_output
from catneuro.ops.norm import StandardiseChannels
from catneuro.ops.pooling import GlobalPool
from catneuro.runs.budget import Budget
from catneuro.runs.evolve import Search
from catneuro.runs.pipeline import open_context, run_task
from catneuro.runs.progress import silent
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.files import read_task
from catneuro.tasks.signal.task import SignalTask
from catneuro.training.trainer import Engine, Trainer, TrainingPlan

PLAN = TrainingPlan(1, learning_rate=0.02, batch_size=64, weight_decay=0.03)
EQUAL_RECIPE = {
    "augmentations": [],
    "learning_rates": (0.02, 0.02),
    "recipes": {
        "dropouts": [0],
        "weight_decays": (0.03, 0.03),
        "schedules": ["anneal"],
    },
}


class Outcome(NamedTuple):
    error: float
    network: Network


def ds_cnn(shape: Shape, classes: int, width: int) -> Network:
    """A strided convolution, three separable blocks, the mean and a dense layer."""
    axes = len(shape) - 1
    builder = Builder([Input("x", shape)])

    def unit(
        value: Parts, channels: int, size: int, stride: int, depthwise: bool = False
    ) -> Parts:
        name = f"c{len(builder.types)}"
        kernel = (size,) * axes
        op = Convolve.padded(
            name, value, channels, kernel, stride, depthwise=depthwise, norm=True
        )
        return builder.add(Activate(f"{name}.a", builder.add(op), "relu"))

    widths = [width, width * 3 // 2, width * 2, width * 2]
    value = builder.add(StandardiseChannels(STANDARDISED, ("x",)))
    value = unit(value, width, 5 if axes == 1 else 3, 2)
    for before, after, stride in zip(widths, widths[1:], (2, 1, 2), strict=False):
        value = unit(value, before, 9 if axes == 1 else 3, stride, depthwise=True)
        value = unit(value, after, 1, 1)
    add_output(builder, builder.add(GlobalPool("mean", value, "mean")), classes)
    return builder.network()


def widest_ds_cnn(task: SignalTask) -> Network:
    schema = task.dataset.schema
    width = 2
    while True:
        wider = ds_cnn(schema.form.shape, schema.target.outputs, width + 1)
        if wider.weight_count > (task.config.max_weights or 0):
            return ds_cnn(schema.form.shape, schema.target.outputs, width)
        width += 1


def error_on_test(task: SignalTask, outputs: np.ndarray) -> float:
    truth = task.dataset.rows.targets[task.dataset.division.folds[0].test]
    return float((outputs.argmax(1) != truth.argmax(1)).mean())


def trained_plainly(task: SignalTask, network: Network, rows: int) -> Outcome:
    problem = task.whole_problem(task.config)
    engine = Engine()
    rng = np.random.default_rng(task.config.seed)
    step = problem.step(engine, network, initial_weights(network, rng))
    train = task.dataset.division.trainable
    Trainer(step, problem.data, train, replace(PLAN, rows=rows), rng, engine.stop).run()
    outputs = step.predict(problem.data, problem.split.test)
    return Outcome(error_on_test(task, outputs), network)


def whole_search(task: SignalTask) -> Outcome:
    found = run_task(task, Budget(task.config.budget_s), display=silent)
    winner = found.finalists[0]
    values = task.dataset.values(task.dataset.division.folds[0].test)
    outputs = SignalModel(winner.model).run(values)
    return Outcome(error_on_test(task, outputs), winner.network)


def evolved(task: SignalTask) -> Network:
    """The best candidate of a search that has the whole budget, and no finalists."""
    budget = Budget(task.config.budget_s)
    with open_context(task.config, budget, None, silent) as context:
        problem = task.prepare(context)
        search = Search(problem, task.config, context.engine, context.pool, None)
        search.run(budget.deadline(), lambda *_: None)
        return search.best(1)[0].network


def measure(options: argparse.Namespace, name: str, method: str, seed: int) -> Outcome:
    stem, *limits = name.split(":")
    search: dict[str, Any] = {"method": "random" if method == "random" else "cultural"}
    if options.equal_recipe:
        search["space"] = EQUAL_RECIPE
    fields = {
        "data": options.folder / f"{stem}.npz",
        "budget_s": options.budget,
        "seed": seed,
        "search": search,
        **dict(zip(("max_weights", "max_macs"), limits, strict=False)),
    }
    if options.cpu_clock:  # one worker does the work of two, in twice the time
        fields |= {"workers": 1, "sized_for_s": options.budget / 2}
    task = read_task(SignalConfig.model_validate(fields))
    rows = options.equal_recipe
    if method == "ds-cnn":
        rows = rows or min(150 * len(task.dataset.division.trainable), 180_000)
        return trained_plainly(task, widest_ds_cnn(task), rows)
    return trained_plainly(task, evolved(task), rows) if rows else whole_search(task)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", required=True)
    parser.add_argument("--methods", nargs="+", default=["search", "random", "ds-cnn"])
    parser.add_argument("--budget", type=float, default=300, help="seconds")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--equal-recipe", type=int, metavar="ROWS")
    parser.add_argument(
        "--cpu-clock",
        action="store_true",
        help="count the budget in CPU time of one worker, for a busy machine",
    )
    options = parser.parse_args()
    clock = cpu_clock()
    errors: dict[str, list[float]] = {method: [] for method in options.methods}
    for name in options.sets:
        for method in options.methods:
            with clock if options.cpu_clock else nullcontext():
                seeds = range(options.seeds)
                outcomes = [measure(options, name, method, seed) for seed in seeds]
            errors[method].append(statistics.mean(each.error for each in outcomes))
            results = [
                f"{1 - error:.2%} ({network.weight_count:,} weights,"
                f" {network.cost.macs:,} multiply-adds)"
                for error, network in outcomes
            ]
            print(f"{name} {method}: {', '.join(results)}", flush=True)
    first, *others = options.methods
    for other in others:
        ratios = np.divide(errors[first], errors[other])
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(f"Error of {first} over that of {other}: {mean:.2f}", ratios.round(2))


if __name__ == "__main__":
    main()
