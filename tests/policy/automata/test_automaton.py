import doctest
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

from policy.automata import Automaton, AutomatonError
from policy.automata import automaton as module


def test_the_docstring_example_runs():
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_the_manual_s_examples_run(tmp_path, monkeypatch):
    manual = (
        Path(__file__).parents[3] / "docs" / "tactic-based-learning.md"
    ).read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert [names["automaton"].belief(word).best for word in names["articles"]] == list(
        names["articles"].values()
    )
    assert names["learner"].belief(7).best == 3


def test_it_learns_any_hashable_stimuli_from_shared_evaluations():
    answers = {
        "word": "x",
        ("a", 1): None,
        frozenset({2}): "x",
        2.5: ("y",),
        None: None,
        int: ("y",),
    }
    automaton = Automaton(["x", ("y",), None, "never"])
    for stimuli in list(itertools.combinations(answers, 2)) * 100:
        automaton.evaluate(
            np.mean(
                [
                    automaton.respond(stimulus) == answers[stimulus]
                    for stimulus in stimuli
                ]
            )
        )
    assert {stimulus: automaton.respond(stimulus) for stimulus in answers} == answers


def test_a_batch_is_the_same_as_its_calls_one_by_one():
    rng = np.random.default_rng(1)
    single = Automaton(7, seed=3)
    batch = Automaton(7, seed=3)
    for _ in range(300):
        length = rng.integers(1, 5)
        stimuli = rng.integers(0, 9, length) * 10**12
        legal = rng.random((length, 7)) < 0.6
        legal[:, 0] = True
        responses = [
            single.respond(key, np.flatnonzero(mask))
            for key, mask in zip(stimuli, legal, strict=True)
        ]
        choices = batch.respond_batch(stimuli, legal)
        assert choices["response"].tolist() == responses
        single.evaluate(evaluation := np.mean(np.array(responses) == stimuli % 3))
        batch.evaluate_batch(choices[None], [evaluation])
    assert single.tactics == batch.tactics != []


def test_lengths_cut_a_flat_batch_into_histories():
    together = Automaton(4)
    apart = Automaton(4)
    together.evaluate_batch(
        together.respond_batch("abcdef"), [1, 0, 0.5], lengths=[1, 3, 2]
    )
    for history, evaluation in zip(
        np.split(apart.respond_batch("abcdef"), [1, 4]), [1, 0, 0.5], strict=True
    ):
        apart.evaluate_batch(history[None], [evaluation])
    assert [together.belief(stimulus) for stimulus in "abcdef"] == [
        apart.belief(stimulus) for stimulus in "abcdef"
    ]
    assert max(together.belief("f").weights.values()) == pytest.approx(1.05 / 4.05)


def test_growing_keeps_what_was_learned_and_the_choices_not_yet_evaluated(drill):
    automaton = Automaton(3)
    drill(automaton, "old", 2, 1, times=12)
    pending = automaton.respond_batch(["old"])
    before = automaton.belief("old")
    assert (automaton.respond_batch(np.arange(50_000))["response"] == 2).all()
    assert automaton.belief("old") == before
    automaton.evaluate_batch(pending, [1])
    assert automaton.belief("old").uses == 13


def test_looking_changes_nothing_and_seeds_do():
    looked = Automaton(50)
    left = Automaton(50)
    other = Automaton(50, seed=1)
    looked.belief("unseen")
    first, second, third = (
        [automaton.respond(0) for _ in range(9)] for automaton in (looked, left, other)
    )
    assert first == second != third
    assert looked.stimuli == [0]


@pytest.mark.parametrize("evaluation", [-0.1, 1.5, float("nan"), "good", None])
def test_an_evaluation_outside_0_to_1_is_refused_and_the_history_kept(evaluation):
    automaton = Automaton(3)
    automaton.respond("s")
    with pytest.raises(AutomatonError, match=f"from 0 to 1, not '?{evaluation}"):
        automaton.evaluate(evaluation)
    automaton.evaluate(1)
    assert automaton.belief("s").uses == 1
    with pytest.raises(AutomatonError, match="no history"):
        automaton.evaluate(1)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda a, c: a.evaluate(1), "no history"),
        (lambda a, c: Automaton(0), "at least one response"),
        (lambda a, c: Automaton("aa"), "no two alike"),
        (lambda a, c: Automaton(2, seed=-1), "seed"),
        (lambda a, c: a.respond(["list"]), "must be hashable"),
        (lambda a, c: a.belief(["list"]), "must be hashable"),
        (lambda a, c: a.respond(float("nan")), "not equal to itself"),
        (lambda a, c: a.respond("s", legal=[]), "No response is legal"),
        (lambda a, c: a.respond("s", legal=[3]), "3 is listed as legal"),
        (
            lambda a, c: a.respond_batch([1, 2], [[True] * 3, [False] * 3]),
            "legal in row 1",
        ),
        (lambda a, c: a.respond_batch([1], [[True] * 4]), r"shape \(1, 3\)"),
        (lambda a, c: a.respond_batch([1], [[0, 1, 2]]), "must be booleans"),
        (
            lambda a, c: a.evaluate_batch(c["response"], [1, 1]),
            "not just the responses",
        ),
        (lambda a, c: a.evaluate_batch(c, [1]), "one evaluation for each history"),
        (
            lambda a, c: a.evaluate_batch(c, [1, 1], lengths=[2, 0]),
            "length is a whole number",
        ),
        (
            lambda a, c: a.evaluate_batch(c, [1], lengths=[1]),
            "add up to 1, but there are 2",
        ),
        (
            lambda a, c: a.evaluate_batch(
                Automaton(3).respond_batch(range(999))[-1:], [1]
            ),
            "not made by this",
        ),
        (lambda a, c: Automaton(3).evaluate_batch(c, [1, 1]), "not made by this"),
    ],
)
def test_misuse_is_refused_with_the_cause(misuse, cause):
    automaton = Automaton(3)
    with pytest.raises(AutomatonError, match=cause):
        misuse(automaton, automaton.respond_batch([10, 11]))
