"""How far the two treatments that Armstrong gives figures for move with the seed, at
thresholds 70,70,70,70.
"""

import pandas as pd

from catneuro.studies.truth_table import measure
from policy.automata import Settings
from policy.automata.experiments import single
from policy.automata.truth_table import Game

SEEDS = range(1000, 1020)

if __name__ == "__main__":
    treatments = [
        each
        for game in (Game(1, 6), Game(3, 12))
        for each in single(game, Settings())[:2]
    ]
    table = pd.concat(
        measure(treatments, seed=seed).treatments for seed in SEEDS
    ).query("learner == 'tactic'")
    print(
        table.groupby(["state", "collection_length"])[["payoff", "expense"]]
        .agg(["min", "mean", "max"])
        .round(1)
    )
