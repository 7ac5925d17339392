"""The thirteen hypotheses of Waris's chapter 7, each put to a stated rule.

He judged several of them by eye.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from catneuro.report.cones.measures import BASELINE, GENERATIONS, SIGNIFICANCE, Study
from catneuro.report.statistics import mean_interval, welch_test

HOLDS = "holds"
EXCEPTIONS = "holds with exceptions"
FAILS = "does not hold"
UNTESTED = "not tested"
RULE = (
    "Each rule is tried on several cases. A hypothesis holds if all of them pass, and"
    " holds with exceptions if at least half do. Tests are Welch's, over runs, at p ≤"
    f" {SIGNIFICANCE}. Only the four published mechanisms count."
)

_SOCIAL_RANK = ("stag-hunt", "prisoners-dilemma")
_STACKELBERG: tuple[str, ...] = ("stackelberg-published", "stackelberg")
_STRETCH = 10
_VISIBLE = 0.1

Cases = dict[str, bool]


def _stackelberg(study: Study) -> list[str]:
    return [name for name in _STACKELBERG if name in study.distributions][:1]


def _cooperative(study: Study) -> list[str]:
    return [
        name for name in _SOCIAL_RANK if name in study.distributions
    ] + _stackelberg(study)


def _four(study: Study) -> list[str]:
    return _cooperative(study) + [BASELINE] * (BASELINE in study.distributions)


def _responding(study: Study) -> list[str]:
    return _four(study) if len(study.a_values) > 1 else []


def _rivals(study: Study) -> list[str]:
    return _cooperative(study) if BASELINE in study.distributions else []


def _lower(first: np.ndarray, second: np.ndarray) -> bool:
    return welch_test(first, second, "less").p_value <= SIGNIFICANCE


def _level(study: Study, column: str, name: str, a: float) -> np.ndarray:
    return study.by_run(column, name, a).mean(1)


def _beats_baseline(study: Study, cost: Callable[[str, float], np.ndarray]) -> Cases:
    cases = itertools.product(_rivals(study), [a for a in study.a_values if a > 3])
    return {
        f"{name} at A={a}": _lower(cost(name, a), cost(BASELINE, a))
        for name, a in cases
    }


def _effective(study: Study) -> Cases:
    return _beats_baseline(study, lambda name, a: study.settled(GENERATIONS, name, a))


def _robust(study: Study) -> Cases:
    def worst_stretch(name: str, a: float) -> np.ndarray:
        costs = study.by_run(GENERATIONS, name, a)
        return (
            np.lib.stride_tricks.sliding_window_view(
                costs, min(_STRETCH, costs.shape[1]), 1
            )
            .mean(2)
            .max(1)
        )

    return _beats_baseline(study, worst_stretch)


def _rises(column: str) -> Callable[[Study], Cases]:
    return lambda study: {
        name: _lower(
            *(_level(study, column, name, study.a_values[end]) for end in (0, -1))
        )
        for name in _responding(study)
    }


def _more_segregated(study: Study) -> Cases:
    return {
        f"{name} at A={a}": _lower(
            _level(study, "segregation", BASELINE, a),
            _level(study, "segregation", name, a),
        )
        for name, a in itertools.product(_rivals(study), study.a_values)
        if name in _SOCIAL_RANK
    }


def _least_segregated(study: Study) -> Cases:
    return {
        f"A={a}": all(
            _lower(
                _level(study, "segregation", name, a),
                _level(study, "segregation", other, a),
            )
            for other in _four(study)
            if other != name
        )
        for name, a in itertools.product(_stackelberg(study), study.a_values)
        if len(_four(study)) > 1
    }


def _graphs_differ(study: Study, *keys: tuple[str, float]) -> bool:
    first, second = (
        study.part("transitions", *key).set_index(["origin", "destination"])["count"]
        for key in keys
    )
    return (first / first.sum()).sub(
        second / second.sum(), fill_value=0
    ).abs().sum() / 2 >= _VISIBLE


def _pairs(study: Study) -> dict[str, list[tuple[str, float]]]:
    pairs = itertools.combinations(_four(study), 2)
    return {
        " against ".join(pair): [(name, study.a_values[-1]) for name in pair]
        for pair in pairs
    }


def _signatures(study: Study) -> Cases:
    return {case: _graphs_differ(study, *keys) for case, keys in _pairs(study).items()}


def _graphs_follow_a(study: Study) -> Cases:
    low = study.a_values[0]
    high = study.a_values[-1]
    return {
        name: _graphs_differ(study, (name, low), (name, high))
        for name in _responding(study)
    }


def _any_significant(p: np.ndarray) -> bool:
    return bool((p <= SIGNIFICANCE / len(p)).any())


def _weights_differ(study: Study) -> Cases:
    def differ(*keys: tuple[str, float]) -> bool:
        first, second = (
            study.by_run("importance", *key, "communities") for key in keys
        )
        return _any_significant(welch_test(first, second).p_value)

    return {case: differ(*keys) for case, keys in _pairs(study).items()}


def _ranks_follow_a(study: Study) -> Cases:
    def surely_above(name: str, a: float) -> np.ndarray:
        weights = study.by_run("importance", name, a, "communities")
        return (
            mean_interval(
                weights[:, :, None] - weights[:, None, :], confidence=0.99
            ).low
            > 0
        )

    orders = {
        name: np.any([surely_above(name, a) for a in study.a_values], axis=0)
        for name in _responding(study)
    }
    return {name: (above & above.T).any() for name, above in orders.items()}


def _arcs(study: Study, name: str) -> pd.DataFrame:
    return study.flow_changes[study.flow_changes.distribution == name]


def _responsive(study: Study) -> Cases:
    return {
        name: _any_significant(_arcs(study, name).p.to_numpy())
        for name in _responding(study)
    }


def _more_responsive(study: Study) -> Cases:
    changes = {
        name: _arcs(study, name).significant.sum() for name in _responding(study)
    }
    return {
        name: changes[name] > changes[BASELINE] for name in _rivals(study) if changes
    }


def _consistent(study: Study) -> Cases:
    if len(study.a_values) < 3 or len(_four(study)) < 2:
        return {}
    best = min(
        _four(study),
        key=lambda name: sum(
            study.settled(GENERATIONS, name, a).mean() for a in study.a_values
        ),
    )
    flows = study.net_flow[
        (study.net_flow.distribution == best)
        & (study.net_flow.category == "explorative")
    ]
    return {best: (flows.net_flow > 0).all() or (flows.net_flow < 0).all()}


class _Hypothesis(NamedTuple):
    claim: str
    published: str
    rule: str
    cases: Callable[[Study], Cases]


_HYPOTHESES = (
    _Hypothesis(
        "Cooperation solves changing problems well.",
        EXCEPTIONS,
        "A game needs fewer generations than weighted majority, at each A above 3.",
        _effective,
    ),
    _Hypothesis(
        "Cooperation is more robust than competition.",
        EXCEPTIONS,
        f"The same, over each run's worst {_STRETCH} successive landscapes.",
        _robust,
    ),
    _Hypothesis(
        "Diffusion rises with A.",
        FAILS,
        "It is higher at the top A than at the bottom.",
        _rises("diffusion"),
    ),
    _Hypothesis(
        "Segregation rises with A.",
        EXCEPTIONS,
        "It is higher at the top A than at the bottom.",
        _rises("segregation"),
    ),
    _Hypothesis(
        "Stag-Hunt and the Prisoner's Dilemma segregate more than weighted majority.",
        HOLDS,
        "At each A.",
        _more_segregated,
    ),
    _Hypothesis(
        "Stackelberg segregates least.",
        FAILS,
        "Less than each other mechanism.",
        _least_segregated,
    ),
    _Hypothesis(
        "Each mechanism has a transition graph of its own.",
        HOLDS,
        f"Two graphs at the top A place at least {_VISIBLE:.0%} of their weight"
        " differently.",
        _signatures,
    ),
    _Hypothesis(
        "A mechanism's graph changes visibly with A.",
        FAILS,
        "The same, between bottom and top A.",
        _graphs_follow_a,
    ),
    _Hypothesis(
        "Mechanisms give communities different importance.",
        HOLDS,
        "Some community's PageRank differs at the top A, after Bonferroni's"
        " correction.",
        _weights_differ,
    ),
    _Hypothesis(
        "The ranking of communities changes with A.",
        EXCEPTIONS,
        "Two communities swap places, each order being beyond its 99% interval.",
        _ranks_follow_a,
    ),
    _Hypothesis(
        "Mechanisms respond to A.",
        HOLDS,
        "Some arc between categories changes with A, after Bonferroni's correction.",
        _responsive,
    ),
    _Hypothesis(
        "Cooperation responds more than competition.",
        FAILS,
        "A game has more significant changes of arcs than weighted majority.",
        _more_responsive,
    ),
    _Hypothesis(
        "The better mechanisms respond consistently.",
        HOLDS,
        "The fastest one's net flow to exploration has the same sign at every step"
        " of A.",
        _consistent,
    ),
)


def _verdict(cases: Cases) -> tuple[str, str]:
    if not cases:
        return UNTESTED, "The study lacks the mechanisms, A values or runs."
    passed, failed = (
        [case for case in cases if cases[case] == wanted] for wanted in (True, False)
    )
    evidence = f"{len(passed)} of {len(cases)} pass."
    if not failed:
        return HOLDS, evidence
    if len(passed) >= len(failed):
        return EXCEPTIONS, f"{evidence} Not: {', '.join(failed)}."
    return FAILS, evidence + (f" Only: {', '.join(passed)}." if passed else "")


def hypotheses(study: Study) -> pd.DataFrame:
    rows = [
        (
            f"7-{number}",
            claim,
            rule,
            published,
            *_verdict(cases(study) if study.plan["runs"] > 1 else {}),
        )
        for number, (claim, published, rule, cases) in enumerate(_HYPOTHESES, 1)
    ]
    return pd.DataFrame(
        rows, columns=["hypothesis", "claim", "rule", "published", "ours", "evidence"]
    )
