import numpy as np
import pytest

from catneuro.tasks.fighter.players import NetworkPlayer
from fightingice_bridge import layouts
from fightingice_bridge.arena import Arena, BuiltIn, new_bouts, rosters_of
from fightingice_bridge.game.state import ROUND_FRAMES
from policy.episodes import have_ended
from policy.opponents import Opponent, OpponentKind
from policy.streams import Streams
from policy.values import CLOCK_HP, RESULT_HP, scores_of, state_values, value_samples


@pytest.fixture(scope="module")
def rosters(tabby):
    return rosters_of(tabby, tabby, "7.1")


@pytest.fixture(scope="module")
def value(tabby):
    layout = layouts.with_round(layouts.true_state(tabby, tabby, len(OpponentKind)))
    return NetworkPlayer.untrained(layout, [8], 1, "squared", 0)


@pytest.mark.parametrize(
    ("hp", "frame", "score"),
    [
        ((300, 100), 900, 200),
        ((300, -15), 900, 300 + RESULT_HP),
        ((0, 5), 900, -5 - RESULT_HP),
        ((0, -5), 900, 0),
        ((300, 100), ROUND_FRAMES, 200 + RESULT_HP - CLOCK_HP),
        ((100, 100), ROUND_FRAMES, -CLOCK_HP),
    ],
)
def test_the_score_counts_the_result_and_an_ended_round_has_no_future(
    rosters, value, hp, frame, score
):
    bouts = new_bouts(rosters, np.arange(2), np.zeros(2, int), 400)
    bouts["fight"]["players"]["hp"] = [hp, hp[::-1]]
    bouts["fight"]["frame"] = frame
    assert scores_of(bouts).tolist() == [score, score]
    has_future = state_values(bouts, rosters, 0, value) != 0
    assert has_future.tolist() == (~have_ended(bouts)).tolist()


def test_rounds_go_on_in_stretches_and_are_replayed_exactly(rosters, value):
    rng = np.random.default_rng(0)
    streams = Streams([rosters], 16)
    opponent = Opponent(BuiltIn.RANDOM, OpponentKind.RANDOM)
    words = np.zeros((16, ROUND_FRAMES, 2), np.uint8)
    rounds = set()
    for _ in range(10):
        bouts = streams.next_stretch(0, opponent, rng)
        assert not have_ended(bouts).any()
        rounds |= set(bouts["seed"])
        starts = bouts.copy()
        Arena(rosters, (BuiltIn.RANDOM, BuiltIn.RANDOM), 16).run(bouts, words=words)
        frames = bouts["fight"]["frame"] - starts["fight"]["frame"]
        samples = value_samples(starts, words, rosters, 0, value)
        assert len(samples.targets) == np.ceil(frames / 12).sum()
        for field in ("hp", "x", "action"):
            replayed = starts["fight"]["players"][field]
            np.testing.assert_equal(replayed, bouts["fight"]["players"][field])
    assert 32 <= len(rounds) < 64
