"""The thirteen hypotheses of Waris's chapter 7, each put to a stated rule.

He judged several of them by eye.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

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
_STACKELBERG = ("stackelberg-published", "stackelberg")
_STRETCH = 10  # successive landscapes
_VISIBLE = 0.1  # the share of a graph's weight that must move

Cases = dict[str, bool]
"""For each case that a rule was tried on, whether it passed."""


def _present(study: Study, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in study.distributions]


def _stackelberg(study: Study) -> list[str]:
    """One form of Stackelberg: the published one, if the study has it."""
    return _present(study, _STACKELBERG)[:1]


def _games(study: Study) -> list[str]:
    return _present(study, _SOCIAL_RANK) + _stackelberg(study)


def _mechanisms(study: Study) -> list[str]:
    """Those of the dissertation's four that the study has."""
    return _games(study) + _present(study, [BASELINE])


def _mechanisms_over_a(study: Study) -> list[str]:
    """The mechanisms, if there are several values of A to compare."""
    return _mechanisms(study) if len(study.a_values) > 1 else []


def _rivals(study: Study) -> list[str]:
    """The games, if the study has weighted majority to hold them against."""
    return _games(study) if BASELINE in study.distributions else []


def _lower(first: np.ndarray, second: np.ndarray) -> bool:
    return welch_test(first, second, "less").p_value <= SIGNIFICANCE


def _any_significant(p: np.ndarray) -> bool:
    """With Bonferroni's correction."""
    return bool((p <= SIGNIFICANCE / len(p)).any())


def _beats_baseline(study: Study, cost: Callable[[str, float], np.ndarray]) -> Cases:
    changing = [a for a in study.a_values if a > 3]
    cases = {}
    for name, a in itertools.product(_rivals(study), changing):
        cases[f"{name} at A={a}"] = _lower(cost(name, a), cost(BASELINE, a))
    return cases


def _effective(study: Study) -> Cases:
    return _beats_baseline(study, functools.partial(study.settled, GENERATIONS))


def _robust(study: Study) -> Cases:
    def worst_stretch(name: str, a: float) -> np.ndarray:
        costs = study.by_run(GENERATIONS, name, a)
        length = min(_STRETCH, costs.shape[1])
        stretches = sliding_window_view(costs, length, axis=1)
        return stretches.mean(axis=2).max(axis=1)

    return _beats_baseline(study, worst_stretch)


def _rises(column: str, study: Study) -> Cases:
    cases = {}
    for name in _mechanisms_over_a(study):
        bottom = study.run_means(column, name, study.a_values[0])
        top = study.run_means(column, name, study.a_values[-1])
        cases[name] = _lower(bottom, top)
    return cases


def _segregates_less(study: Study, first: str, second: str, a: float) -> bool:
    return _lower(
        study.run_means("segregation", first, a),
        study.run_means("segregation", second, a),
    )


def _more_segregated(study: Study) -> Cases:
    games = [name for name in _rivals(study) if name in _SOCIAL_RANK]
    return {
        f"{name} at A={a}": _segregates_less(study, BASELINE, name, a)
        for name, a in itertools.product(games, study.a_values)
    }


def _least_segregated(study: Study) -> Cases:
    cases = {}
    for name, a in itertools.product(_stackelberg(study), study.a_values):
        others = [other for other in _mechanisms(study) if other != name]
        if others:
            lower = [_segregates_less(study, name, other, a) for other in others]
            cases[f"A={a}"] = all(lower)
    return cases


def _transition_shares(study: Study, name: str, a: float) -> pd.Series:
    transitions = study.part("transitions", name, a)
    counts = transitions.set_index(["origin", "destination"])["count"]
    return counts / counts.sum()


def _graphs_differ(first: pd.Series, second: pd.Series) -> bool:
    moved = first.sub(second, fill_value=0).abs().sum() / 2
    return moved >= _VISIBLE


def _for_each_pair(
    study: Study,
    measure: Callable[[str, float], Any],
    differ: Callable[[Any, Any], bool],
) -> Cases:
    """Whether each two mechanisms differ in a measure, at the top A."""
    top = study.a_values[-1]
    return {
        f"{first} against {second}": differ(measure(first, top), measure(second, top))
        for first, second in itertools.combinations(_mechanisms(study), 2)
    }


def _signatures(study: Study) -> Cases:
    shares = functools.partial(_transition_shares, study)
    return _for_each_pair(study, shares, _graphs_differ)


def _graphs_follow_a(study: Study) -> Cases:
    cases = {}
    for name in _mechanisms_over_a(study):
        bottom = _transition_shares(study, name, study.a_values[0])
        top = _transition_shares(study, name, study.a_values[-1])
        cases[name] = _graphs_differ(bottom, top)
    return cases


def _page_ranks(study: Study, name: str, a: float) -> np.ndarray:
    return study.by_run("importance", name, a, "communities")


def _weights_differ(study: Study) -> Cases:
    def differ(first: np.ndarray, second: np.ndarray) -> bool:
        return _any_significant(welch_test(first, second).p_value)

    return _for_each_pair(study, functools.partial(_page_ranks, study), differ)


def _ranks_follow_a(study: Study) -> Cases:
    def surely_above(name: str, a: float) -> np.ndarray:
        ranks = _page_ranks(study, name, a)
        gaps = ranks[:, :, None] - ranks[:, None, :]
        return mean_interval(gaps, confidence=0.99).low > 0

    cases = {}
    for name in _mechanisms_over_a(study):
        ever_above = np.any([surely_above(name, a) for a in study.a_values], axis=0)
        cases[name] = (ever_above & ever_above.T).any()
    return cases


def _arcs(study: Study, name: str) -> pd.DataFrame:
    return study.flow_changes[study.flow_changes.distribution == name]


def _responsive(study: Study) -> Cases:
    return {
        name: _any_significant(_arcs(study, name).p.to_numpy())
        for name in _mechanisms_over_a(study)
    }


def _more_responsive(study: Study) -> Cases:
    if len(study.a_values) < 2:
        return {}
    baseline = _arcs(study, BASELINE).significant.sum()
    return {
        name: _arcs(study, name).significant.sum() > baseline for name in _rivals(study)
    }


def _consistent(study: Study) -> Cases:
    if len(study.a_values) < 3 or len(_mechanisms(study)) < 2:
        return {}

    def total_cost(name: str) -> float:
        return sum(study.settled(GENERATIONS, name, a).mean() for a in study.a_values)

    best = min(_mechanisms(study), key=total_cost)
    flows = study.net_flow.query("category == 'explorative'")
    steps = flows.net_flow[flows.distribution == best]
    return {best: (steps > 0).all() or (steps < 0).all()}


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
        functools.partial(_rises, "diffusion"),
    ),
    _Hypothesis(
        "Segregation rises with A.",
        EXCEPTIONS,
        "It is higher at the top A than at the bottom.",
        functools.partial(_rises, "segregation"),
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
    passed = [case for case, holds in cases.items() if holds]
    failed = [case for case, holds in cases.items() if not holds]
    evidence = f"{len(passed)} of {len(cases)} pass."
    if not failed:
        return HOLDS, evidence
    if not passed:
        return FAILS, evidence
    if len(passed) >= len(failed):
        return EXCEPTIONS, f"{evidence} Not: {', '.join(failed)}."
    return FAILS, f"{evidence} Only: {', '.join(passed)}."


def hypotheses(study: Study) -> pd.DataFrame:
    """A row for each hypothesis, with the published verdict and ours."""
    rows = []
    for number, each in enumerate(_HYPOTHESES, 1):
        cases = each.cases(study) if study.plan["runs"] > 1 else {}
        ours, evidence = _verdict(cases)
        rows.append(
            {
                "hypothesis": f"7-{number}",
                "claim": each.claim,
                "rule": each.rule,
                "published": each.published,
                "ours": ours,
                "evidence": evidence,
            }
        )
    return pd.DataFrame(rows)
