"""What hardening buys and costs: the winner of a fighter's run, trained anew, and tuned
with and without sparring.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from learner import text
from pydantic import TypeAdapter

from catneuro.genome.lowering import Assembly
from catneuro.network.weights import initial_weights
from catneuro.runs.evolve import Trained
from catneuro.runs.folder import RESULT
from catneuro.runs.workers import worker_pool
from catneuro.tasks.fighter.config import fighter_config
from catneuro.tasks.fighter.finalists import Students
from catneuro.tasks.fighter.players import NetworkPlayer
from catneuro.tasks.fighter.task import TABLE, problem_of
from catneuro.training.trainer import Engine
from fightingice_bridge.matches import Match
from fightingice_bridge.model import Model
from policy.budget import LearningBudget
from policy.exploiters import best_response
from policy.table import read_table

TUNING_ROWS = 1_200_000
RESPONSE_ROWS = 250_000
ROUNDS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="from `catneuro search fighter`")
    parser.add_argument(
        "stranger", type=Path, help="a model that was learned apart from it"
    )
    options = parser.parse_args()
    table = read_table(options.run / TABLE)
    config = fighter_config("fighter", {"finalists.tuning_rows": TUNING_ROWS})
    winner = json.loads((options.run / RESULT).read_bytes())["finalists"][0]
    task = problem_of(table, config)
    assembly = TypeAdapter(Assembly).validate_python(winner["assembly"])
    network = task.lowering(assembly)
    matchup = table.matchup
    fresh = Trained(
        0,
        assembly,
        network,
        initial_weights(network, np.random.default_rng(0)),
        math.inf,
    )
    print(
        "| Tuning | A fresh best response against it | It against the stranger |\n| ---"
        " | --- | --- |"
    )
    with worker_pool(None) as pool:
        (student,) = Students(table, config, pool).trained_in_full(
            [fresh], task, Engine(), math.inf
        )
        for name, last in (("Plain", False), ("With sparring", True)):
            students = Students(table, config, pool)
            player = students.playing(
                students.tuned(student, 1, math.inf, lambda *_: None, last)
            )
            learning = (
                config.learn,
                NetworkPlayer.untrained,
                LearningBudget(RESPONSE_ROWS),
                np.random.default_rng(1),
            )
            response, _ = best_response(
                player, matchup, *learning, pool, lambda _: None
            )
            pair = matchup.character, matchup.opponent
            matches = (
                Match((response, player), pair[::-1], matchup.rules),
                Match((player, Model(options.stranger)), pair, matchup.rules),
            )
            cells = [text(match.score(ROUNDS, 0, pool)) for match in matches]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
