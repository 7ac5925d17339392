"""Verdicts on a study whose numbers are planted, so the right answers are known."""

import itertools

import numpy as np
import pandas as pd
import pytest

from catneuro.report.cones.measures import CATEGORIES, Study, t_tests
from catneuro.report.cones.verdicts import (
    EXCEPTIONS,
    FAILS,
    HOLDS,
    UNTESTED,
    hypotheses,
)

NAMES = ("stag-hunt", "prisoners-dilemma", "stackelberg", "weighted-majority")
RUNS = 8


def planted(sign, names=NAMES, a_values=(1.0, 3.1, 3.9)):
    """Every claim of chapter 7 is true at sign 1. At 0 nothing differs from anything
    else.
    """
    tables = {"landscapes": [], "communities": [], "flows": [], "transitions": []}
    origins, destinations = zip(*itertools.product(CATEGORIES, repeat=2), strict=True)
    for name, a, run in itertools.product(names, a_values, range(RUNS)):
        place = NAMES.index(name)
        noise = run / 1000
        tilt = sign * (a - 2) * (4 - place) / 30
        parts = {
            "landscapes": {
                "generations_to_solution": [100 + sign * 50 * place + run] * 2,
                "segregation": (
                    0.5 + sign * ([0.2, 0.2, -0.2, 0][place] + a / 50) + noise
                ),
                "diffusion": 0.5 + sign * a / 50 + noise,
            },
            "communities": {"importance": [0.5 + tilt + noise, 0.5 - tilt - noise]},
            "flows": {
                "origin": origins,
                "destination": destinations,
                "share": (
                    0.1
                    + noise
                    + sign * a * np.isin(range(9), [3] if place == 3 else [3, 6])
                ),
            },
            "transitions": {
                "origin": "D",
                "destination": list("SHDNT"),
                "count": 10 + sign * 30 * a * (np.arange(5) == place),
            },
        }
        for table, columns in parts.items():
            if table != "transitions" or run == 0:
                tables[table].append(
                    pd.DataFrame({"distribution": name, "a": a, **columns})
                )
    frames = {table: pd.concat(pieces) for table, pieces in tables.items()}
    plan = {"distributions": names, "a_values": a_values, "runs": RUNS, "landscapes": 2}
    return Study(
        **frames, snapshots=frames["transitions"], terrain=pd.DataFrame(), plan=plan
    )


@pytest.mark.parametrize(("sign", "verdict"), [(1, HOLDS), (0, FAILS)])
def test_each_of_the_thirteen_can_hold_and_can_fail(sign, verdict):
    assert hypotheses(planted(sign)).ours.tolist() == [verdict] * 13


def test_an_exception_is_named():
    study = planted(1)
    study.landscapes["generations_to_solution"] += 1000 * (
        study.landscapes.distribution == "stackelberg"
    )
    first = hypotheses(study).iloc[0]
    assert first.ours == EXCEPTIONS
    assert (
        first.evidence
        == "4 of 6 pass. Not: stackelberg at A=3.1, stackelberg at A=3.9."
    )


def test_what_a_study_leaves_out_is_not_judged():
    assert set(hypotheses(planted(1, NAMES[:1], (3.9,))).ours) == {UNTESTED}


def test_net_flow_is_significant_inflow_less_outflow():
    flows = planted(1).net_flow.query("distribution == 'stag-hunt' and from_a == 1")
    assert flows.net_flow.tolist() == pytest.approx([4.2, -2.1, -2.1])


def test_t_tests_are_one_tailed_for_fewer_generations():
    tests = (
        t_tests(planted(1), "prisoners-dilemma")
        .query("a == 3.9")
        .set_index("distribution")
    )
    assert tests.difference.tolist() == [-50, 50, 100]
    assert tests.p["stag-hunt"] < 1e-6 and tests.p["stackelberg"] > 0.99
    assert tests.landscapes.tolist() == [2, 0, 0]
