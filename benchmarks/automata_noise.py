"""What learned anticipation and adaptive thresholds are worth where a right response
need not score.

Each of 500 stimuli has its own level of evaluation, from 0.3 to 0.6. One of its 43
responses adds 0.2, and the noise has a deviation of 0.15. The right responses are drawn
from a few that are useful, or from all.
"""

import numpy as np
import pandas as pd

from policy.automata import Automaton, Settings

STIMULI = 500
RESPONSES = 43
VISITS = (100, 400)
SEEDS = range(1000, 1005)
LEARNERS = {
    "standard, counted": Settings("standard"),
    "tactic, counted": Settings(),
    "standard, learned": Settings("standard", anticipation="learned"),
    "tactic, learned": Settings(anticipation="learned"),
    "tactic, learned, adaptive": Settings(anticipation="learned", adaptive=True),
}


def percent_right(settings: Settings, useful: int, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    stimuli = np.arange(STIMULI)
    level = rng.uniform(0.3, 0.6, STIMULI)
    right = rng.choice(rng.permutation(RESPONSES)[:useful], STIMULI)
    automaton = Automaton(RESPONSES, settings, seed)
    shares = []
    for visit in range(1, max(VISITS) + 1):
        choices = automaton.respond_batch(stimuli)
        evaluations = (
            level + 0.2 * (choices["response"] == right) + rng.normal(0, 0.15, STIMULI)
        )
        automaton.evaluate_batch(choices, evaluations.clip(0, 1))
        if visit in VISITS:
            best = [automaton.belief(stimulus).best for stimulus in stimuli]
            shares.append(100 * float(np.mean(best == right)))
    return shares


def cell(settings: Settings, useful: int) -> str:
    means = np.mean([percent_right(settings, useful, seed) for seed in SEEDS], axis=0)
    return " / ".join(f"{mean:.0f}" for mean in means)


if __name__ == "__main__":
    print(
        f"Stimuli whose best response is right after {' / '.join(map(str, VISITS))}"
        " visits each, in percent"
    )
    table = {
        f"{useful} useful": [cell(settings, useful) for settings in LEARNERS.values()]
        for useful in (1, 4, 43)
    }
    print(pd.DataFrame(table, index=list(LEARNERS)).to_string())
