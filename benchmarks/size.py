"""Strength against size: the evolved network beside the best plain perceptron, on one
policy table.

At each size both get the same search time to find a shape and a learning rate. Both are
then trained from fresh weights for the same epochs, so that no weights are inherited,
and neither is tuned in play. It all runs on one thread.

Two more columns put the result in proportion. A perceptron that is pruned as evolved
networks are shows how much is owed to pruning alone, and the teacher, against the plain
one, shows the most that any copy of it could win.
"""

import argparse
import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from catneuro.genome.perceptron import mlp
from catneuro.network.network import Network
from catneuro.network.values import Weights
from catneuro.network.weights import initial_weights
from catneuro.runs.evolve import Search
from catneuro.tasks.fighter.config import FighterConfig, fighter_config
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro.tasks.fighter.task import problem_of
from catneuro.training.evaluator import learning_rate_of
from catneuro.training.problem import Problem, Scorer
from catneuro.training.trainer import Engine, Trainer, TrainingPlan
from fightingice_bridge.arena import Player
from fightingice_bridge.matches import Match
from policy.table import read_table

ENGINE = Engine()
SHAPES = [
    (1,),
    *(
        shape
        for tail in (1, 1.5, 2.5)
        for shape in ((1, tail), (1, tail, 1), (1, tail, tail))
    ),
]
EPOCHS = 20
ROUNDS = 1000
FINALISTS = 2
DENSITY = 0.25

Recipe = tuple[Network, float]


def trained(task: Problem, recipe: Recipe, epochs: int) -> tuple[float, Weights]:
    network, rate = recipe
    rng = np.random.default_rng(0)
    step = ENGINE.step(network, initial_weights(network, rng), task.loss)
    weights = Trainer(
        step, task.data, task.split.train, TrainingPlan(epochs, rate), rng, ENGINE.stop
    ).run()
    return (
        float(np.nan_to_num(Scorer(task, task.split.validation)(step), nan=math.inf)),
        weights,
    )


def evolved(task: Problem, config: FighterConfig, cpu_s: float) -> list[Recipe]:
    with ThreadPoolExecutor(1) as pool:
        search = Search(task, config, ENGINE, pool, None)
        end = time.process_time() + cpu_s
        while time.process_time() < end:
            search.generation(math.inf)
    return [
        (each.network, learning_rate_of(each.assembly))
        for each in search.best(FINALISTS)
    ]


def perceptrons(
    task: Problem, limit: int, cpu_s: float, density: float = 1.0
) -> list[Recipe]:
    """Shapes, activations and rates in random order, each as wide as the limit allows,
    for two epochs.
    """
    inputs = task.lowering.inputs
    outputs = task.lowering.outputs
    end = time.process_time() + cpu_s
    grid = list(
        itertools.product(
            dict.fromkeys(SHAPES), ("silu", "relu", "elu"), (0.006, 0.012, 0.024)
        )
    )
    tried = []
    for index in np.random.default_rng(0).permutation(len(grid)):
        shape, activation, rate = grid[index]
        networks = (
            mlp(
                inputs, [round(width * each) for each in shape], outputs, activation
            ).thinned(density)
            for width in range(1, 300)
        )
        recipe = (
            max(
                (each for each in networks if each.weight_count <= limit),
                key=lambda each: each.weight_count,
            ),
            rate,
        )
        tried.append((trained(task, recipe, 2)[0], recipe))
        if time.process_time() > end:
            break
    return [recipe for _, recipe in sorted(tried, key=lambda pair: pair[0])[:FINALISTS]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="from `catneuro learn`")
    parser.add_argument(
        "--weights", type=int, nargs="+", default=[1000, 3000, 10_000, 30_000]
    )
    parser.add_argument("--cpu-seconds", type=float, default=50, help="of each search")
    options = parser.parse_args()
    table = read_table(options.table)
    matchup = table.matchup
    teacher = table.whole_teacher()

    def played(first: Player, second: Player) -> str:
        score = Match(
            (first, second), (matchup.character, matchup.opponent), matchup.rules
        ).score(ROUNDS, 0)
        return (
            f"{score.wins / ROUNDS:.0%}, {score.mean_hp_difference:+.0f} ±"
            f" {score.margin:.0f}"
        )

    print(
        "| Weights | Divergence: evolved | plain | pruned plain | Against plain:"
        " evolved | pruned plain | teacher |"
    )
    print("| --- " * 7 + "|")
    for limit in options.weights:
        config = fighter_config("fighter", {"max_weights": limit})
        seconds = options.cpu_seconds
        task = problem_of(table, config)
        losses = []
        players = []
        plain, pruned = (
            perceptrons(task, limit, seconds, density) for density in (1, DENSITY)
        )
        for recipes in (evolved(task, config, seconds), plain, pruned):
            _, weights, network = min(
                ((*trained(task, each, EPOCHS), each[0]) for each in recipes),
                key=lambda x: x[0],
            )
            step = ENGINE.step(network, weights, task.loss)
            losses.append(f"{Scorer(task, task.split.test)(step):.3f}")
            players.append(NetworkPlayer(matchup.layout, network, weights))
        rival = players.pop(1)
        cells = [
            f"{limit:,}",
            *losses,
            *(played(player, rival) for player in (*players, teacher)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
