"""Memory and CPU time of an automaton with a thousand stimuli and with a million.

The stimuli are scattered 62-bit integers. They are visited at random and learn as they
go, so that the clock also covers following, leaving and supporting tactics.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd

from policy.automata import Automaton, Settings

BATCH = 4096
BATCHES = 250
SINGLES = 100_000


def measure(stimuli: int, responses: int) -> dict[str, float]:
    rng = np.random.default_rng(2024)
    known = rng.integers(0, 2**62, stimuli)
    tracemalloc.start()
    automaton = Automaton(responses, Settings(anticipation="learned"))
    for start in range(0, stimuli, 1000):
        automaton.respond_batch(known[start : start + 1000])
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    teachers = np.arange(3).repeat(200)
    for _ in range(20):
        choices = automaton.respond_batch(teachers)
        automaton.evaluate_batch(choices, choices["response"] == teachers)

    respond_s = 0.0
    evaluate_s = 0.0
    for _ in range(BATCHES):
        keys = rng.choice(known, BATCH)
        legal = rng.random((BATCH, responses)) < 0.7
        legal[:, :3] = True
        started = time.process_time()
        choices = automaton.respond_batch(keys, legal)
        responded = time.process_time()
        automaton.evaluate_batch(choices, choices["response"] == keys % 3)
        respond_s += responded - started
        evaluate_s += time.process_time() - responded

    singles = rng.choice(known, SINGLES).tolist()
    started = time.process_time()
    for key in singles:
        automaton.respond(key)
    return {
        "responses": responses,
        "stimuli": stimuli,
        "bytes per stimulus": held / stimuli,
        "at the peak": peak / stimuli,
        "respond, ns": (time.process_time() - started) / SINGLES * 1e9,
        "respond_batch, ns": respond_s / (BATCH * BATCHES) * 1e9,
        "evaluate_batch, ns": evaluate_s / (BATCH * BATCHES) * 1e9,
    }


if __name__ == "__main__":
    measure(1000, 6)  # Loads the compiled code.
    rows = [
        measure(stimuli, responses)
        for responses in (6, 43)
        for stimuli in (1000, 1_000_000)
    ]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:,.0f}".format))
