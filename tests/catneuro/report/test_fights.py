import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from catneuro.report.fights import (
    KINDS,
    Fights,
    action_counts,
    by_round,
    combos,
    higher_action_count,
    relative_distribution,
    stalling_warnings,
)

KIND_OF = {
    "PUNCH": "offence",
    "KICK": "offence",
    "THROW": "offence",
    "GUARD": "defence",
    "WALK": "tactical",
}


def fights(rows, rounds=2):
    """From rows of round, ours, frame, action and hits."""
    actions = pd.DataFrame(
        rows, columns=["round", "ours", "frame", "action", "hits"]
    ).astype({"ours": bool})
    kinds = pd.Categorical(actions.action.map(KIND_OF), KINDS)
    results = pd.DataFrame(
        {"round": range(1, rounds + 1), "own_hp": 100, "opponent_hp": range(rounds)}
    )
    return Fights(
        results,
        actions.assign(
            kind=kinds, action=pd.Categorical(actions.action, list(KIND_OF))
        ),
    )


def found(frame):
    return {
        (row.round, row.combo): (row.combos, row.hits)
        for row in frame.itertuples()
        if row.combos
    }


def test_hits_are_counted_for_each_player_and_round():
    rows = [
        (1, True, 0, "PUNCH", 2),
        (1, True, 9, "KICK", 1),
        (1, False, 0, "KICK", 4),
        (2, False, 0, "KICK", 5),
    ]
    measures = by_round(fights(rows))[["hits_landed", "hits_taken", "relative_score"]]
    assert measures.to_numpy().tolist() == [[3, 4, 100], [0, 5, 99]]


def test_distributions_are_compared_by_the_round_and_a_tie_counts_for_neither():
    first = fights(
        [
            (1, True, at, name, 0)
            for at, name in enumerate(["PUNCH", "WALK", "PUNCH", "KICK", "WALK"])
        ]
    )
    second = fights(
        [(1, True, 0, "PUNCH", 0), (1, True, 1, "GUARD", 0), (1, True, 2, "KICK", 0)],
        rounds=1,
    )
    relative = relative_distribution(action_counts(first), action_counts(second))
    assert dict(zip(relative.action, relative.share, strict=True)) == {
        "PUNCH": 0.5,
        "KICK": 1 / 3,
        "GUARD": 0,
        "WALK": 1,
    }
    assert higher_action_count(relative) == (1, 2)
    assert higher_action_count(relative[relative.kind == "offence"]) == (0, 1)


def test_a_combo_may_wait_30_frames_but_not_31():
    def played(gap):
        return fights(
            [
                (1, True, 0, "WALK", 0),
                (1, True, 30, "PUNCH", 1),
                (1, True, 30 + gap, "GUARD", 0),
            ]
        )

    assert found(combos(played(30))) == {(1, "TOD"): (1, 1)}
    assert not found(combos(played(31)))


STEPS = st.tuples(st.integers(1, 40), st.sampled_from(list(KIND_OF)), st.integers(0, 2))


@given(st.lists(st.lists(STEPS, max_size=12), min_size=4, max_size=4))
def test_combos_are_those_that_a_plain_scan_finds(sequences):
    rows = []
    expected = {}
    for place, steps in enumerate(sequences):
        number = place // 2 + 1
        ours = place % 2 == 0
        own = []
        for gap, name, hits in steps:
            if not own or own[-1][3] != name:
                own.append((number, ours, gap + (own[-1][2] if own else 0), name, hits))
        rows += own
        for three in zip(own, own[1:], own[2:], strict=False) if ours else ():
            _, _, frames, names, hits = zip(*three, strict=True)
            letters = "".join(KIND_OF[name][0].upper() for name in names)
            quick = frames[1] - frames[0] <= 30 and frames[2] - frames[1] <= 30
            if quick and len(set(names)) == 3 and len(set(letters)) > 1:
                count, total = expected.get((number, letters), (0, 0))
                expected[number, letters] = count + 1, total + sum(hits)
    result = combos(fights(rows))
    assert (len(result), found(result)) == (2 * 24, expected)


def test_an_opponent_is_flagged_if_the_clock_ends_most_rounds():
    def timed_out(*flags):
        rounds = pd.DataFrame({"lull_s": 9.0, "timed_out": flags})
        return Fights(rounds, pd.DataFrame())

    sets = {"a": timed_out(True, False), "b": timed_out(True, True, False)}
    assert stalling_warnings(sets) == ["Against b, the clock ended 2 of 3 rounds."]
